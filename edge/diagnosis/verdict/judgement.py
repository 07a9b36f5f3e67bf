"""One component's verdict on one window, and the alarm state that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge.diagnosis.assessment import ComponentState
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors.classifier import yielding_to_lines
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.measure.prediction import steady_grade
from edge.diagnosis.states import State
from edge.diagnosis.verdict.alarm import Alarm
from edge.diagnosis.verdict.verdict import Verdict, health_index, judge, state_of
from edge.diagnosis.wording.reasons import reason_to_hold
from edge.machine.component import Component


@dataclass(frozen=True)
class Judgement:
    component: Component
    alarm: Alarm
    verdict: Verdict
    hold: str  # why this window could not clear it

    def state(
        self, recent: Sequence[Measurement], elapsed_s: float, *, is_doubted: bool
    ) -> ComponentState:
        held, score = self.alarm.state, self.verdict.score
        # The index follows the evidence, but stays on the same side of a warning as the state.
        index = health_index(max(score, held.level) if held.level else min(score, 0.99))
        held.trend.note(index, elapsed_s)
        predictions = [each.prediction for each in recent if each.prediction]
        is_unsure = not held.level and (is_doubted or score >= 1 or bool(self.verdict.doubts))
        return replace(
            ComponentState.of(self.component, held),
            state=State.UNSURE if is_unsure else state_of(held.level or 0),
            index=index,
            severity=steady_grade(predictions, held.fault) if held.level else 0.0,
        )


def judge_component(
    component: Component,
    alarm: Alarm,
    evidence: Sequence[Evidence],
    latest: Measurement,
    reference: Reference | None,
    baseline: Baseline,
) -> Judgement:
    own = [each for each in evidence if each.component.name == component.name]
    if component.kind == "shaft":  # what is excused there leaves no question open
        own = [each for each in own if not each.is_doubt or each.is_absolute]
    verdict = judge(yielding_to_lines(own, alarm.state.fault))
    is_suspect = baseline.is_suspect and component.kind == "bearing"
    hold = reason_to_hold(alarm.state, verdict, latest, reference, is_suspect=is_suspect)
    return Judgement(component, alarm, verdict, hold)
