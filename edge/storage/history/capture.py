"""The waveforms and spectra behind one verdict, with the baseline's: all that a plot needs.

The `evidence` message is such a capture, cut down to fit a packet.
"""

import base64
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Self

import numpy as np

from edge.diagnosis.assessment import Assessment
from edge.diagnosis.detectors.findings import changes_in
from edge.diagnosis.measure.indicators import ALL_BANDS
from edge.diagnosis.measure.measurement import OperatingPoint
from edge.diagnosis.measure.recent import AVERAGED_S
from edge.diagnosis.stored import Stored
from edge.features.floor import decibels
from edge.features.levels import HANN_BANDWIDTH, NOISE_BANDS, VELOCITY_TOP_HZ
from edge.features.signal import Signal, condition
from edge.machine import Machine, SignalSpec
from edge.messages.event import Entry
from edge.messages.fields import SCHEMA_VERSION, to_json
from edge.storage.history.status import Status
from edge.window import FloatArray, Trace, Window

MOST_SAMPLES = 16_384
MOST_LINES = 4096
WATERFALL_LINES = 512
RANGE_DB = 110  # under the highest line; lower ones would only coarsen the rest
LOWEST_ENVELOPE_DB = -6
LINES = (4096, 2048, 1024, 512, 256)  # of a spectrum, as there is room


class Series(Stored):
    """Evenly spaced values, packed into one or two bytes each."""

    start: float
    step: float
    low: float
    high: float
    width: Literal[1, 2]  # bytes for each value
    codes: str  # base64 of unsigned little-endian integers, which span `low` to `high`

    @classmethod
    def of(cls, values: FloatArray, start: float, step: float, width: Literal[1, 2] = 1) -> Self:
        low, high = float(values.min()), float(values.max())
        shares = (values - low) / (high - low or 1)
        codes = np.rint(shares * (256**width - 1)).astype(f"<u{width}")
        packed = base64.b64encode(codes.tobytes()).decode()
        return cls(start=start, step=step, low=low, high=high, width=width, codes=packed)

    @classmethod
    def of_peaks(
        cls, values: FloatArray, start: float, step: float, most: int, width: Literal[1, 2] = 1
    ) -> Self:
        """Of too many values, each few are merged into their highest, so that no line is lost."""
        merged = math.ceil(len(values) / most)
        peaks = np.maximum.reduceat(values, np.arange(0, len(values), merged))
        return cls.of(peaks, start + step * (merged - 1) / 2, step * merged, width)

    @property
    def y(self) -> FloatArray:
        codes = np.frombuffer(base64.b64decode(self.codes), dtype=f"<u{self.width}")
        return np.asarray(self.low + codes * ((self.high - self.low) / (256**self.width - 1)))

    @property
    def x(self) -> FloatArray:
        return self.start + self.step * np.arange(len(self.y), dtype=np.float64)


class Curves(Stored):
    """One signal's. Lines are in dB over a peak of 1 in its unit."""

    waveform: Series | None = None
    spectrum: Series | None = None
    low_spectrum: Series | None = None  # to 1 kHz, with more of its lines
    envelope: Series | None = None  # dB over the floor, by place on the grid of orders


class SignalCapture(Stored):
    spec: SignalSpec
    now: Curves
    baseline: Curves = Curves()
    baseline_floor: Series | None = None  # the noise in each band, as lines would read it


class Capture(Entry):
    status: Status
    point: OperatingPoint | None
    supply_hz: float | None
    pole_pass_hz: float | None  # how far the rotor's sidebands lie from the supply line
    signals: list[SignalCapture]
    baseline_ms: int | None = None  # of the baseline's waveforms and spectra; 0 if not known


class Spectra(Entry):
    """A capture, cut down to one row of a waterfall."""

    signals: dict[str, Curves]


class LastWindows:
    """Those whose spectra are averaged: a few seconds, or one long one."""

    def __init__(self) -> None:
        self._windows: list[Window] = []

    def behind(self, window: Window, assessment: Assessment) -> tuple[Window, ...]:
        """Adds the window. Gives those that its verdict rests on, and last itself."""
        kept = [each for each in self._windows if each is not window]
        while (
            kept and sum(each.duration_s for each in kept) + window.duration_s > AVERAGED_S + 0.01
        ):
            del kept[0]
        self._windows = [*kept, window]
        starts_ms = {each.start_ms for each in assessment.recent}
        return *(each for each in kept if each.start_ms in starts_ms), window


def is_like_the_baseline(assessment: Assessment) -> bool:
    """A baseline holds no waveform or whole spectrum, so such a window stands in for it."""
    reference = assessment.reference
    return (
        bool(reference and reference.is_own and assessment.measurement.is_sound)
        and not assessment.worst.level
        and not changes_in(assessment.findings)
    )


def nearest_to(point: OperatingPoint | None, captures: Iterable[Capture]) -> Capture | None:
    """Of those at the same speed and load."""
    near = [
        (point.steps_from(c.point), c)
        for c in captures
        if point and c.point and point.is_near(c.point)
    ]
    return min(near, key=lambda each: each[0])[1] if near else None


def take_capture(
    assessment: Assessment,
    windows: Sequence[Window],
    machine: Machine,
    status: Status,
    baseline: Capture | None = None,
) -> Capture:
    """Of a window that failed its checks, only the waveforms as they came."""
    measured, reference = assessment.measurement, assessment.reference
    usual = {each.spec: each.now for each in baseline.signals} if baseline else {}
    vibrations, signals = machine.signals_of("vibration"), []
    for row, spec in enumerate(machine.signals):
        if not measured.signals:
            if (trace := windows[-1].traces.get(spec.name)) and len(trace.samples):
                signals.append(SignalCapture(spec=spec, now=Curves(waveform=_waveform(trace))))
            continue
        conditioned = [condition(each.traces[spec.name], spec.sample_rate_hz) for each in windows]
        found = SignalCapture(spec=spec, now=_curves(conditioned))
        found.baseline = usual.get(spec, Curves()).model_copy(update={"envelope": None})
        if recent := assessment.recent:
            found.now.envelope = _envelope(np.mean([e.spectra[ALL_BANDS][row] for e in recent], 0))
        if reference and ALL_BANDS in reference.spectra:
            found.baseline.envelope = _envelope(reference.spectra[ALL_BANDS][row])
        if reference and spec in vibrations and "floor" in reference.levels_db:
            floor_db = reference.levels_db["floor"][vibrations.index(spec)]
            found.baseline_floor = _floor(floor_db, conditioned[-1])
        signals.append(found)
    fits = bool(usual.keys() & set(machine.signals))
    return Capture(
        ts_ms=status.ts_ms,
        status=status,
        point=measured.point,
        supply_hz=measured.supply_hz,
        pole_pass_hz=measured.stator[-1].pole_pass_hz if measured.stator else None,
        signals=signals,
        baseline_ms=baseline.ts_ms * baseline.clock_synced if baseline and fits else None,
    )


def for_waterfall(capture: Capture) -> Spectra:
    signals = {}
    for each in capture.signals:
        if whole := each.now.spectrum:
            coarse = Series.of_peaks(whole.y, whole.start, whole.step, WATERFALL_LINES)
            signals[each.spec.name] = Curves(spectrum=coarse, envelope=each.now.envelope)
    return Spectra(ts_ms=capture.ts_ms, clock_synced=capture.clock_synced, signals=signals)


def _curves(signals: Sequence[Signal]) -> Curves:
    latest = signals[-1].spectrum
    spectra = [each.spectrum.amplitudes[1:] for each in signals]
    power = np.mean([each**2 for each in spectra if len(each) == len(spectra[-1])], axis=0)
    lines_db = decibels(np.maximum(power, power.max() * 10 ** (-RANGE_DB / 10)))
    step_hz = latest.step_hz
    low_db = lines_db[: max(round(VELOCITY_TOP_HZ / step_hz), 1)]
    return Curves(
        waveform=_waveform(signals[-1]),
        spectrum=Series.of_peaks(lines_db, step_hz, step_hz, MOST_LINES),
        low_spectrum=Series.of_peaks(low_db, step_hz, step_hz, MOST_LINES, width=2),
    )


def _waveform(signal: Signal | Trace) -> Series:
    """Of a long one, the stretch around its highest peak."""
    samples = np.nan_to_num(signal.samples, posinf=0, neginf=0)
    first = max(
        min(int(np.abs(samples).argmax()) - MOST_SAMPLES // 2, len(samples) - MOST_SAMPLES), 0
    )
    return Series.of(samples[first : first + MOST_SAMPLES], 0, 1 / signal.rate_hz, width=2)


def _envelope(ratios: FloatArray) -> Series:
    return Series.of(np.maximum(decibels(ratios), LOWEST_ENVELOPE_DB), 0, 1)


def _floor(densities_db: FloatArray, signal: Signal) -> Series:
    width_hz = signal.top_hz / NOISE_BANDS
    lines_db = densities_db + decibels(2 * HANN_BANDWIDTH * signal.spectrum.step_hz)
    return Series.of(lines_db, width_hz / 2, width_hz)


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
