"""All that one window shows before the bearing is judged."""

from dataclasses import dataclass, replace
from typing import Any

from edge.diagnosis.activity import Activity, Pause
from edge.diagnosis.baseline import Baseline
from edge.diagnosis.indicators import Indicators, is_too_short, supply_of, take_reading
from edge.diagnosis.prediction import Prediction
from edge.diagnosis.states import State
from edge.features.frequencies import is_flowing
from edge.features.levels import kurtosis, rms, velocity_rms
from edge.features.quality import find_flaws
from edge.features.signal import Signal, condition_window
from edge.machine import M_S2_PER_G, Machine
from edge.model.model_file import Model
from edge.publish.health import Health
from edge.sources.speed import SpeedConfig
from edge.window import DeviceStatus, Flaw, Window

WORST_FIRST = (
    DeviceStatus.FAILURE,
    DeviceStatus.FUNCTION_CHECK,
    DeviceStatus.OUT_OF_SPECIFICATION,
    DeviceStatus.MAINTENANCE_REQUIRED,
)


@dataclass(frozen=True)
class Sighting:
    health: Health  # with a reading, its state is what to say if no damage shows in a flawed one
    reading: Indicators | None = None  # None if the window cannot be judged
    opinion: Prediction | None = None

    @property
    def is_sound(self) -> bool:
        """Only such a window can show health, or be learned."""
        return self.health.device_status in (DeviceStatus.NORMAL, DeviceStatus.MAINTENANCE_REQUIRED)


class Observer:
    def __init__(self, speed: SpeedConfig | None = None) -> None:
        self._speed = speed
        self.activity = Activity(has_live_speed=speed is not None and speed.source == "mqtt")

    def observe(
        self, window: Window, machine: Machine, model: Model | None, baseline: Baseline
    ) -> Sighting:
        if self._speed and self._speed.source != "mqtt":
            window = replace(window, rpm=self._speed.rpm)
        flaw = _worst_flaw(window, machine)
        health = Health(state=State.SENSOR_FAULT, reason=flaw.reason, device_status=flaw.status)
        if flaw.status is DeviceStatus.FAILURE:
            return Sighting(health)

        signals = condition_window(window, machine)
        supply_hz = supply_of(signals, machine)
        if self._speed and self._speed.source == "current" and supply_hz:
            flows = any(is_flowing(signals[spec.name]) for spec in machine.signals_of("current"))
            window = replace(window, rpm=self._speed.rpm_at(supply_hz) if flows else None)
        reading = take_reading(signals, window.rpm, machine) if window.rpm else None
        # The networks were trained on stated speeds, so they get the stated one.
        opinion = model.opinion(signals, window.rpm, machine) if model and window.rpm else None
        pause = self.activity.check(window, signals, supply_hz, reading, baseline, machine)

        health = replace(
            health,
            rpm=_rpm(reading, pause),
            **_levels(signals, window.rpm, machine),
            **_outputs(opinion),
        )
        if pause is None:
            return Sighting(health, reading, opinion)
        status = DeviceStatus.FAILURE if pause.state is State.SENSOR_FAULT else flaw.status
        return Sighting(
            replace(health, state=pause.state, reason=pause.reason, device_status=status)
        )


def _worst_flaw(window: Window, machine: Machine) -> Flaw:
    if window.traces and is_too_short(window, machine):
        return Flaw(DeviceStatus.FAILURE, f"{window.duration_s:.2g} s is too short to judge")
    return min(
        find_flaws(window, machine),
        key=lambda flaw: WORST_FIRST.index(flaw.status),
        default=Flaw(DeviceStatus.NORMAL, ""),
    )


def _rpm(reading: Indicators | None, pause: Pause | None) -> float | None:
    if pause and pause.state is State.STOPPED:
        return 0.0
    return round(60 * reading.shaft_hz, 1) if reading else None


def _levels(signals: dict[str, Signal], rpm: float | None, machine: Machine) -> dict[str, Any]:
    def largest_rms(kind: str, **scales: float) -> float | None:
        specs = [s for s in machine.signals if s.kind == kind and s.unit in scales]
        return max((scales[s.unit] * rms(signals[s.name]) for s in specs), default=None)

    vibrations = machine.signals_of("vibration")
    velocity_mm_s = max(
        (
            1000 * (M_S2_PER_G if spec.unit == "g" else 1) * velocity_rms(signals[spec.name], rpm)
            for spec in vibrations
            if spec.shows_velocity
        ),
        default=None,
    )
    zone = machine.iso.zone(velocity_mm_s) if machine.iso and velocity_mm_s is not None else None
    return {
        "vibration_rms_g": largest_rms("vibration", **{"g": 1, "m/s2": 1 / M_S2_PER_G}),
        "vibration_rms_raw": largest_rms("vibration", raw=1),
        "current_rms_a": largest_rms("current", A=1),
        "kurtosis": max((kurtosis(signals[spec.name]) for spec in vibrations), default=None),
        "velocity_mm_s": velocity_mm_s,
        "iso_zone": "ABCD"[zone - 1] if zone else None,
        "iso_zone_code": zone,
    }


def _outputs(opinion: Prediction | None) -> dict[str, Any]:
    if opinion is None:
        return {}
    return {
        "novelty": opinion.novelty,
        "model_fault": opinion.fault,
        "model_confidence": opinion.confidence,
        "model_severity": opinion.severity_of(opinion.fault),
    }
