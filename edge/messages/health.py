"""The content of a health message."""

from dataclasses import dataclass, field
from typing import Any

from edge.diagnosis.states import State
from edge.window import DeviceStatus


def _optional(meaning: str, unit: str = "") -> Any:
    """A value that is None until it is known."""
    return field(default=None, metadata={"meaning": meaning, "unit": unit})


@dataclass(frozen=True, kw_only=True)
class Health:
    """Each field's name is its key in the message."""

    state: State = field(metadata={"meaning": "The bearing, debounced, or why it is not judged"})
    reason: str = field(metadata={"meaning": "One sentence of evidence"})
    device_status: DeviceStatus = field(metadata={"meaning": "The instrument, as NAMUR NE 107"})
    fault: str | None = _optional("The damaged part, debounced; null when not judged")
    fault_code: int | None = _optional("The code of `fault`")
    bearing_state_code: int | None = _optional("The last judged state, held while not judging")
    bearing_fault_code: int | None = _optional("The last judged fault, held while not judging")
    bearing: str | None = _optional("The damaged bearing's name, if the evidence can tell")
    machine_state_code: int | None = _optional("The held state of all that is not a bearing")
    machine_fault: str | None = _optional("What is wrong with the machine, debounced and held")
    machine_fault_code: int | None = _optional("The code of `machine_fault`")
    trend: str | None = _optional("`steady`, `worsening` or `worsening_fast`; null at first")
    advice: str | None = _optional("One sentence: what to do, and how soon")
    since_ts: int | None = _optional("When the held state began, kept over restarts", "ms")
    judged_ts: int | None = _optional("When a window was last judged", "ms")
    line_order: float | None = _optional("The order of the lines behind a warning or alarm")
    severity: float | None = _optional("The trained grade of that fault, in the manifest's unit")
    severity_level: int | None = _optional("0 healthy, 1 and 2 warning, 3 to 5 alarm")
    health_index: float | None = _optional("100 at the baseline, falling to 0")
    health_index_per_day: float | None = _optional("Its slope for each running day", "1/d")
    model_fault: str | None = _optional("The classifier's top class for this window")
    model_confidence: float | None = _optional("The probability that it gives that class")
    model_severity: float | None = _optional("The trained grade within that class")
    novelty: float | None = _optional("Above 1, the model has not seen the like")
    learning_percent: float | None = _optional("Progress of the first learning", "%")
    baseline_provisional: int | None = _optional("1 until the baseline is frozen, then 0")
    rpm: float | None = _optional("Shaft speed", "rpm")
    vibration_rms_g: float | None = _optional("RMS of the loudest calibrated vibration signal", "g")
    vibration_rms_raw: float | None = _optional("RMS of the loudest uncalibrated vibration signal")
    kurtosis: float | None = _optional("Highest of the vibration signals; 3 for smooth noise")
    current_rms_a: float | None = _optional("RMS of the largest calibrated current", "A")
    rise_db: float | None = _optional("Broadband vibration over the baseline", "dB")
    outer_race_db: float | None = _optional("Outer-race lines over the baseline", "dB")
    inner_race_db: float | None = _optional("Inner-race lines over the baseline", "dB")
    ball_db: float | None = _optional("Ball lines over the baseline", "dB")
    cage_db: float | None = _optional("Cage lines over the baseline", "dB")
    imbalance_db: float | None = _optional("Vibration at shaft speed over the baseline", "dB")
    misalignment_db: float | None = _optional("The same at 2 and 3 times shaft speed", "dB")
    velocity_mm_s: float | None = _optional("RMS velocity as in ISO 20816", "mm/s")
    iso_zone: str | None = _optional("ISO 20816 zone, A to D")
    iso_zone_code: int | None = _optional("1 for zone A to 4 for zone D")
