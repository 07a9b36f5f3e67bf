"""A machine that may be running and gets no verdict must not look watched."""

from dataclasses import replace

from edge.diagnosis.assessment import Assessment
from edge.diagnosis.states import State
from edge.window import DeviceStatus

BLIND_S = 300  # longer than any start, or a first learning


class Blindness:
    def __init__(self) -> None:
        self._blind_s = 0.0  # stops neither count nor clear it
        self._was_blind = False

    def mark(self, assessment: Assessment, gap_s: float) -> Assessment:
        was_blind = self._was_blind and assessment.state is not State.LEARNING
        self._was_blind = not assessment.is_judged and assessment.state is not State.STOPPED
        if assessment.is_judged:
            self._blind_s = 0
        if not self._was_blind:
            return assessment
        self._blind_s += assessment.measurement.duration_s + gap_s * was_blind
        if self._blind_s < BLIND_S or assessment.device_status is not DeviceStatus.NORMAL:
            return assessment
        reason = f"{assessment.reason}; no verdict for {self._blind_s / 60:.0f} minutes"
        return replace(assessment, reason=reason, device_status=DeviceStatus.OUT_OF_SPECIFICATION)
