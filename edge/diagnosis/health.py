"""What is known of the bearing after one window: the content of a health message."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from edge.window import DeviceStatus


class State(IntEnum):
    HEALTHY = 0
    WARNING = 1
    ALARM = 2
    LEARNING = 10
    STOPPED = 11
    SENSOR_FAULT = 12
    TRANSIENT = 13
    NO_SPEED = 14

    @property
    def label(self) -> str:
        return self.name.lower()


FAULT_CODES = {"none": 0, "outer_race": 1, "inner_race": 2, "ball": 3, "cage": 4, "unknown": 9}
FIRST_USER_FAULT_CODE = 100


def _reading(meaning: str, unit: str = "") -> Any:
    """A value that is None until it is known."""
    return field(default=None, metadata={"meaning": meaning, "unit": unit})


@dataclass(frozen=True, kw_only=True)
class Health:
    """Each field's name is its key in the message."""

    state: State = field(metadata={"meaning": "The bearing, debounced, or why it is not judged"})
    reason: str = field(metadata={"meaning": "One sentence of evidence"})
    device_status: DeviceStatus = field(metadata={"meaning": "The instrument, as NAMUR NE 107"})
    fault: str | None = _reading("The damaged part, debounced; null when not judged")
    fault_code: int | None = _reading("The code of `fault`")
    bearing_state_code: int | None = _reading("The last judged state, held while not judging")
    bearing_fault_code: int | None = _reading("The last judged fault, held while not judging")
    severity: float | None = _reading("The trained grade of that fault, in the manifest's unit")
    severity_level: int | None = _reading("0 healthy, 1 and 2 warning, 3 to 5 alarm")
    health_index: float | None = _reading("100 at the baseline, falling to 0")
    health_index_per_day: float | None = _reading("Its slope for each running day", "1/d")
    model_fault: str | None = _reading("The classifier's top class for this window")
    model_confidence: float | None = _reading("The probability that it gives that class")
    model_severity: float | None = _reading("The trained grade within that class")
    novelty: float | None = _reading("Above 1, the model has not seen the like")
    learning_percent: float | None = _reading("Progress of the first learning", "%")
    baseline_provisional: int | None = _reading("1 until the baseline is frozen, then 0")
    rpm: float | None = _reading("Shaft speed", "rpm")
    vibration_rms_g: float | None = _reading("RMS of the loudest calibrated vibration signal", "g")
    vibration_rms_raw: float | None = _reading("RMS of the loudest uncalibrated vibration signal")
    kurtosis: float | None = _reading("Highest of the vibration signals; 3 for smooth noise")
    current_rms_a: float | None = _reading("RMS of the largest calibrated current", "A")
    rise_db: float | None = _reading("Broadband vibration over the baseline", "dB")
    outer_race_db: float | None = _reading("Outer-race lines over the baseline", "dB")
    inner_race_db: float | None = _reading("Inner-race lines over the baseline", "dB")
    ball_db: float | None = _reading("Ball lines over the baseline", "dB")
    cage_db: float | None = _reading("Cage lines over the baseline", "dB")
    imbalance_db: float | None = _reading("Vibration at shaft speed over the baseline", "dB")
    misalignment_db: float | None = _reading("The same at 2 and 3 times shaft speed", "dB")
    velocity_mm_s: float | None = _reading("RMS velocity as in ISO 20816", "mm/s")
    iso_zone: str | None = _reading("ISO 20816 zone, A to D")
    iso_zone_code: int | None = _reading("1 for zone A to 4 for zone D")
