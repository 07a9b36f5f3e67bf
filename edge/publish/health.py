"""The flat content of a health message, built once from the Assessment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from edge.diagnosis.assessment import Assessment
from edge.diagnosis.measurement import Measurement
from edge.diagnosis.states import State, fault_codes
from edge.diagnosis.verdict import state_of
from edge.machine import M_S2_PER_G, Machine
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


def health_of(assessment: Assessment, machine: Machine, classes: Sequence[str] = ()) -> Health:
    """`classes` are the model's, which may add faults of the user's own."""
    measured, worst, codes = assessment.measurement, assessment.worst, fault_codes(classes)
    fault = worst.fault if worst.fault in codes else "unknown"  # a class of an earlier model
    values: dict[str, Any] = _overall_levels(measured, machine)
    for each in sorted(assessment.evidence, key=lambda each: each.level_db):
        if each.key:
            values[each.key] = round(each.level_db, 1)
    if worst.level is not None:
        values |= {"bearing_state_code": state_of(worst.level), "bearing_fault_code": codes[fault]}
    if worst.index is not None:
        values |= {
            "fault": fault,
            "fault_code": codes[fault],
            "severity": worst.severity,
            "severity_level": worst.level or 0,
            "health_index": round(worst.index, 1),
        }
    if prediction := measured.prediction:
        values |= {
            "novelty": prediction.novelty,
            "model_fault": prediction.fault,
            "model_confidence": prediction.confidence,
            "model_severity": prediction.severity_of(prediction.fault),
        }
    return Health(
        state=assessment.state,
        reason=assessment.reason,
        device_status=assessment.device_status,
        health_index_per_day=worst.index_per_day,
        learning_percent=round(100 * assessment.learned_share, 1),
        baseline_provisional=int(assessment.is_provisional),
        rpm=assessment.rpm,
        **values,
    )


def _overall_levels(measured: Measurement, machine: Machine) -> dict[str, Any]:
    def largest_rms(kind: str, scales: dict[str, float]) -> float | None:
        signals = [s for s in measured.signals if s.spec.kind == kind and s.spec.unit in scales]
        return max((scales[each.spec.unit] * each.rms for each in signals), default=None)

    vibrations = measured.signals_of("vibration")
    velocities = [each.velocity_mm_s for each in vibrations if each.velocity_mm_s is not None]
    zone = machine.iso.zone(max(velocities)) if machine.iso and velocities else None
    return {
        "vibration_rms_g": largest_rms("vibration", {"g": 1, "m/s2": 1 / M_S2_PER_G}),
        "vibration_rms_raw": largest_rms("vibration", {"raw": 1}),
        "current_rms_a": largest_rms("current", {"A": 1}),
        "kurtosis": max((each.kurtosis for each in vibrations), default=None),
        "velocity_mm_s": max(velocities, default=None),
        "iso_zone": "ABCD"[zone - 1] if zone else None,
        "iso_zone_code": zone,
    }
