"""From an Assessment to the flat message, which every output then shares."""

from collections.abc import Sequence
from typing import Any

from edge.diagnosis.assessment import Assessment, ComponentState
from edge.diagnosis.detectors.broadband import broadband_rises_db
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.states import MACHINE_FAULT_CODES, fault_codes
from edge.diagnosis.verdict.verdict import state_of
from edge.diagnosis.wording.advice import advice_for, leading
from edge.machine import M_S2_PER_G, Machine
from edge.machine.component import ONLY_BEARING
from edge.messages.component_health import ComponentHealth, SensorLevels
from edge.messages.health import Health


def health_of(assessment: Assessment, machine: Machine, classes: Sequence[str] = ()) -> Health:
    """`classes` are the model's, which may add faults of the user's own."""
    measured, worst, codes = assessment.measurement, assessment.worst, fault_codes(classes)
    fault = _fault(worst, codes)
    values: dict[str, Any] = _overall_levels(measured, machine)
    for each in sorted(assessment.evidence, key=lambda each: each.level_db):
        if each.key:
            values[each.key] = round(each.level_db, 1)
    if worst.level is not None:
        values |= {"bearing_state_code": state_of(worst.level), "bearing_fault_code": codes[fault]}
    if (shaft := assessment.machine).level is not None:
        values |= {
            "machine_state_code": state_of(shaft.level),
            "machine_fault": _fault(shaft, codes),
            "machine_fault_code": MACHINE_FAULT_CODES[_fault(shaft, codes)],
        }
    if (damaged := assessment.damaged_bearing) and damaged.name != ONLY_BEARING:
        values["bearing"] = damaged.name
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
        trend=leading(assessment.components).trend,
        advice=advice_for(assessment.components, assessment.state, assessment.device_status),
        since_ts=worst.since_ms,
        judged_ts=assessment.judged_ms,
        rpm=assessment.rpm,
        **values,
    )


def components_of(
    assessment: Assessment, machine: Machine, classes: Sequence[str] = ()
) -> list[ComponentHealth]:
    bearing_codes, levels, found = fault_codes(classes), sensor_levels(assessment, machine), []
    for each in assessment.components:
        is_held = each.level is not None
        state = assessment.state if each.state is None else each.state
        fault = _fault(each, bearing_codes)
        codes = bearing_codes if each.component.kind == "bearing" else MACHINE_FAULT_CODES
        found.append(
            ComponentHealth(
                name=each.component.name,
                kind=each.component.kind,
                state=state.label,
                state_code=int(state),
                held_state_code=int(state_of(each.level or 0)) if is_held else None,
                fault=fault if is_held else None,
                fault_code=codes[fault] if is_held else None,
                line_order=each.line_order and round(each.line_order, 3),
                since_ts=each.since_ms,
                trend=each.trend,
                severity_level=None if each.index is None else each.level or 0,
                health_index=None if each.index is None else round(each.index, 1),
                levels=tuple(one for one in levels if one.signal in each.component.signals),
            )
        )
    return found


def _fault(held: ComponentState, bearing_codes: dict[str, int]) -> str:
    if held.component.kind == "shaft":
        return held.fault if held.fault in MACHINE_FAULT_CODES else "vibration"
    return held.fault if held.fault in bearing_codes else "unknown"  # an earlier model's class


def sensor_levels(assessment: Assessment, machine: Machine) -> list[SensorLevels]:
    measured, rises_db = assessment.measurement, {}
    if assessment.reference and "floor" in assessment.reference.levels_db:
        names = [each.spec.name for each in measured.signals_of("vibration")]
        found_db = broadband_rises_db(assessment.recent, assessment.reference).round(1).tolist()
        rises_db = dict(zip(names, found_db, strict=True))
    return [
        SensorLevels(
            signal=each.spec.name,
            unit=each.spec.unit,
            rms=each.rms,
            kurtosis=each.kurtosis,
            velocity_mm_s=each.velocity_mm_s,
            iso_zone="ABCD"[machine.iso.zone(each.velocity_mm_s) - 1]
            if machine.iso and each.velocity_mm_s is not None
            else None,
            rise_db=rises_db.get(each.spec.name),
        )
        for each in measured.signals
    ]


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
