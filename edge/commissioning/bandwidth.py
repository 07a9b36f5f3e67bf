"""What a narrow vibration band costs. It fails no check, as the sensor may allow no more."""

from collections.abc import Iterator

from edge.commissioning.result import CheckResult
from edge.features.signal import BAND_FRACTION
from edge.machine import Machine

WIDEBAND_RATE_HZ = 10_000  # the lowest rate behind the full figures of docs/day-one.md


def note_narrow_band(machine: Machine) -> Iterator[CheckResult]:
    narrow = [
        f"{spec.name} ends at {BAND_FRACTION * spec.sample_rate_hz:g} Hz"
        for spec in machine.signals
        if spec.kind == "vibration" and spec.sample_rate_hz < WIDEBAND_RATE_HZ
    ]
    if narrow:
        yield CheckResult(
            "bandwidth",
            True,
            f"narrow: {', '.join(narrow)}. Early damage rings higher, so some of it will go "
            "unseen and warnings will come later (see docs/day-one.md). If the sensor and its "
            f"filter allow, set sample_rate_hz to {WIDEBAND_RATE_HZ} or more",
        )
