"""The `evidence` message: a capture, cut down to fit a packet, and the way back to a capture."""

from collections.abc import Iterator

from edge.diagnosis.stored import Stored
from edge.messages.fields import SCHEMA_VERSION, to_json
from edge.storage.history.capture import Capture, Curves, Series, SignalCapture

LINES = (4096, 2048, 1024, 512, 256)  # of a spectrum, as there is room


class _Message(Stored):
    capture: Capture


def evidence_payload(capture: Capture, agent_id: str, room_bytes: int) -> bytes | None:
    """With as much of the spectra as fits, and no waveform. None if no signal fits."""
    envelope = {
        "schema": SCHEMA_VERSION,
        "id": agent_id,
        "ts": capture.ts_ms,
        "clock_synced": int(capture.clock_synced),
    }
    for signals in _ever_less(capture):
        content = capture.model_copy(update={"signals": signals}).model_dump(mode="json")
        if len(payload := to_json(envelope | {"capture": content})) <= room_bytes:
            return payload
    return None


def capture_in(payload: bytes) -> Capture:
    """For `signal_plots`. Raises ValueError if it is no such message."""
    return _Message.model_validate_json(payload).capture


def _ever_less(capture: Capture) -> Iterator[list[SignalCapture]]:
    """Lines are merged first. Then signals go, those of a raised component last."""
    raised = {name for each in capture.status.components if each.level for name in each.signals}
    signals = sorted(
        capture.signals,
        key=lambda each: (each.spec.name not in raised, each.spec.kind != "vibration"),
    )
    for lines in LINES:
        cut = [
            each.model_copy(
                update={"now": _cut(each.now, lines), "baseline": _cut(each.baseline, lines)}
            )
            for each in signals
        ]
        yield cut
    for count in range(len(cut) - 1, 0, -1):
        yield cut[:count]


def _cut(curves: Curves, lines: int) -> Curves:
    """The envelope stays whole: it is what shows a bearing's damage."""

    def merged(series: Series | None) -> Series | None:
        return series and Series.of_peaks(series.y, series.start, series.step, lines, series.width)

    return Curves(
        spectrum=merged(curves.spectrum),
        low_spectrum=merged(curves.low_spectrum),
        envelope=curves.envelope,
    )
