"""From an Assessment to the flat message, which every output then shares."""

from collections.abc import Sequence
from typing import Any

from edge.diagnosis.assessment import Assessment
from edge.diagnosis.measurement import Measurement
from edge.diagnosis.states import fault_codes
from edge.diagnosis.verdict import state_of
from edge.machine import M_S2_PER_G, Machine
from edge.publish.health import Health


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
            "line_order": worst.line_order and round(worst.line_order, 3),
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
        since_ts=worst.since_ms,
        judged_ts=assessment.judged_ms,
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
