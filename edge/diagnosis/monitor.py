"""From each Window to the bearing's Health. No I/O and no clock."""

from dataclasses import replace

from edge.diagnosis.baseline import Baseline, learn_baseline
from edge.diagnosis.evidence import measure
from edge.diagnosis.health import FAULT_CODES, FIRST_USER_FAULT_CODE, Health, State
from edge.diagnosis.model_file import Model
from edge.features.signal import condition_window
from edge.machine import Machine
from edge.quality import find_flaws
from edge.window import DeviceStatus, Window

LEARNING_WINDOWS = 10


def fault_codes(model: Model | None) -> dict[str, int]:
    own = [name for name in (model.classes if model else ()) if name not in FAULT_CODES]
    return FAULT_CODES | {name: code for code, name in enumerate(own, FIRST_USER_FAULT_CODE)}


class Monitor:
    def __init__(
        self, machine: Machine, model: Model | None = None, baseline: Baseline | None = None
    ) -> None:
        self.machine, self.model, self.baseline = machine, model, baseline
        self._learned: list[Window] = []
        self._held: tuple[int | None, int | None] = (None, None)

    def assess(self, window: Window) -> Health:
        health = self._assess(window)
        if health.fault_code is not None:
            self._held = (int(health.state), health.fault_code)
        return replace(health, bearing_state_code=self._held[0], bearing_fault_code=self._held[1])

    def _assess(self, window: Window) -> Health:
        for flaw in find_flaws(window, self.machine):
            return Health(state=State.SENSOR_FAULT, reason=flaw.reason, device_status=flaw.status)
        health = Health(state=State.NO_SPEED, reason="no speed", device_status=DeviceStatus.NORMAL)
        if not window.rpm:
            return health
        signals = condition_window(window, self.machine)
        health = replace(health, rpm=window.rpm)
        if opinion := self.model and self.model.opinion(signals, window.rpm, self.machine):
            health = replace(
                health,
                novelty=opinion.novelty,
                model_fault=opinion.fault,
                model_confidence=opinion.confidence,
                model_severity=opinion.severity_of(opinion.fault),
            )
        if self.baseline is None or not self.baseline.by_rpm:
            self._learned.append(window)
            if len(self._learned) == LEARNING_WINDOWS:
                self.baseline = learn_baseline(self.machine, [self._learned])
            return replace(health, state=State.LEARNING, reason="learning the baseline")
        rpm = window.rpm
        usual = self.baseline.by_rpm[min(self.baseline.by_rpm, key=lambda known: abs(known - rpm))]
        over = {k: v - usual[k] for k, v in measure(signals, rpm, self.machine).items()}
        rise_db = over.pop("level")
        part = max(over, key=lambda name: over[name])
        fault = part if over[part] > 12 else "unknown" if rise_db > 6 else "none"
        return replace(
            health,
            state=State.HEALTHY if fault == "none" else State.WARNING,
            reason=f"level {rise_db:.0f} dB and {part} line {over[part]:.0f} dB over baseline",
            fault=fault,
            fault_code=FAULT_CODES[fault],
            rise_db=rise_db,
        )
