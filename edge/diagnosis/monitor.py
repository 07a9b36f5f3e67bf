"""From each Window to an Assessment. No I/O and no clock."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Protocol

from edge.diagnosis.assessment import Assessment, ComponentState, worst_of
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.baseline.learning import Learner
from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors import find_evidence
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.measure.measurement import Measurement, SpeedSource, measure
from edge.diagnosis.measure.prediction import Prediction
from edge.diagnosis.measure.recent import Recent
from edge.diagnosis.probation import check_accepted, check_reset
from edge.diagnosis.states import State
from edge.diagnosis.verdict.activity import Activity, Pause
from edge.diagnosis.verdict.blindness import Blindness
from edge.diagnosis.verdict.growth import damage_db
from edge.diagnosis.verdict.judgement import Judgement, judge_component
from edge.diagnosis.verdict.memory import Memory
from edge.diagnosis.wording import no_baseline
from edge.diagnosis.wording.reasons import common_doubts, machine_reason, reason_for
from edge.features.signal import Signal
from edge.machine import Machine
from edge.window import DeviceStatus, Window

BREAK_S = 5  # windows of a history that are further apart tell nothing of a change in speed
CHECK_EVERY_S = 60  # against the first day, while a change stands accepted
LABELLED_WINDOWS = 10  # whose lines are looked at together


class Classifier(Protocol):
    def predict(
        self, signals: dict[str, Signal], measured: Measurement, usual: Baseline, machine: Machine
    ) -> Prediction | None: ...


class Monitor:
    """A given baseline is left as it is, unless `learns`. With none, one is learned.

    An empty one that it may not learn is no baseline: it then finds only what is plain without.
    In a history, the time between two windows of the running machine counts as running time.
    `first_day` is the last baseline that vouched for health, if `reset` or `accept` replaced it.
    """

    def __init__(
        self,
        machine: Machine,
        classifier: Classifier | None = None,
        baseline: Baseline | None = None,
        *,
        learns: bool = False,
        memory: Memory | None = None,
        first_day: Baseline | None = None,
        speed: SpeedSource | None = None,
        is_history: bool = False,
    ) -> None:
        self.classifier = classifier
        self.learner = Learner(baseline or Baseline.empty(machine))
        self.learns = learns or baseline is None
        self._has_no_baseline = not self.learns and not self.baseline.bands
        self.memory = memory or Memory()
        self.machine = machine
        self._first_day, self._speed, self._is_history = first_day, speed, is_history
        self._activity = Activity(has_live_speed=speed is not None and speed.is_live)
        self._recent = Recent(machine.window_s, is_history=is_history)
        self._unchecked_s = 0.0
        self._last_end_ms: float | None = None
        self._was_running = False
        self._blindness = Blindness()

    @property
    def machine(self) -> Machine:
        return self._machine

    @machine.setter
    def machine(self, machine: Machine) -> None:
        """Its components may change while it runs, but not what is measured."""
        self._machine, self._components = machine, machine.components
        self._alarms = self.memory.alarms_on(machine)

    @property
    def baseline(self) -> Baseline:
        return self.learner.baseline

    def assess(self, window: Window) -> Assessment:
        return self.judge(self.measure(window))

    def stand_by(self, window: Window, reason: str) -> Assessment:
        """While the machine is worked on. What came before is not averaged with what follows."""
        self._activity.forget()
        self._recent = Recent(self.machine.window_s, is_history=self._is_history)
        self._last_end_ms, self._was_running = None, False
        assessment = self._unjudged(self.measure(window), State.TRANSIENT, reason)
        return replace(assessment, device_status=DeviceStatus.FUNCTION_CHECK)

    def measure(self, window: Window) -> Measurement:
        model = self.classifier
        predict = (
            partial(model.predict, usual=self.baseline, machine=self.machine) if model else None
        )
        return measure(window, self.machine, self._speed, predict)

    def judge(self, measured: Measurement) -> Assessment:
        gap_s = self._gap_before(measured)
        self._recent.pass_time(gap_s)
        pause = self._pause(measured, gap_s)
        if pause:
            assessment = self._unjudged(measured, pause.state, pause.reason)
        else:
            assessment = self._judge(measured, measured.duration_s + gap_s * self._was_running)
        self._was_running = pause is None
        return self._blindness.mark(assessment, gap_s)

    def learn_as_healthy(self, windows: Iterable[Window]) -> str:
        """One recording that the user vouches for. Its sound windows of steady running count,
        unless their lines are plainly damage: then it gives those in words."""
        activity, nothing = Activity(), Baseline.empty(self.machine)
        measurements = map(self.measure, windows)
        steady = (
            each for each in measurements if each.is_sound and not activity.check(each, nothing)
        )
        damage = ""
        while stretch := list(islice(steady, LABELLED_WINDOWS)):
            if signs := [
                e for e in find_evidence(stretch, None, self.machine) if e.shows_damage and e.order
            ]:
                damage = damage or signs[0].text
                continue
            for measured in stretch:
                self.learner.learn_labelled(measured)
        return damage

    def _gap_before(self, measured: Measurement) -> float:
        last_end_ms = self._last_end_ms
        self._last_end_ms = measured.start_ms + 1e3 * measured.duration_s
        if not self._is_history or last_end_ms is None:
            return 0
        return max((measured.start_ms - last_end_ms) / 1000, 0)

    def _pause(self, measured: Measurement, gap_s: float) -> Pause | None:
        if gap_s > BREAK_S:
            self._activity.forget()
        if measured.flaw.status is DeviceStatus.FAILURE:
            return Pause(State.SENSOR_FAULT, measured.flaw.reason)
        # An agent that is switched on with the motor must not learn its run-up.
        is_learning = self.learns and not self.baseline.is_ready
        self._activity.may_be_starting = is_learning and not self.memory.level
        return self._activity.check(measured, self.baseline)

    def _judge(self, measured: Measurement, elapsed_s: float) -> Assessment:
        assert measured.point
        recent = self._recent.with_latest(measured)
        reference = self.baseline.reference(measured.point) if self.baseline.is_ready else None
        # Lines that a person has accepted are no news while they are being learned.
        is_accepting = reference is None and self.baseline.origin == "accepted"
        evidence = [] if is_accepting else self._find_evidence(recent, reference)
        if self._has_no_baseline:
            evidence = [no_baseline.without_accept(each) for each in evidence]
        judgements = [
            judge_component(
                each, self._alarms[each.name], evidence, measured, reference, self.baseline
            )
            for each in self._components
        ]
        is_cold = not self.memory.has_verdict and len(recent) == 1
        can_judge = reference is not None or self._has_no_baseline
        at_once = self._recent.is_new_visit and can_judge and not is_cold
        for each in judgements:
            each.alarm.update(
                each.verdict, measured, elapsed_s, may_clear=not each.hold, at_once=at_once
            )
            if reference and not reference.is_far and not measured.is_scrap:
                held, size_db = each.alarm.state, damage_db(evidence, each.component)
                held.growth.note(size_db, elapsed_s, held.level or 0)
        if self.learns:
            self._learn(recent, reference, judgements, elapsed_s)

        if self.memory.level or (measured.is_sound and can_judge):
            self.memory.note_verdict(measured, evidence)
            assessment = self._judged(judgements, recent, reference, elapsed_s)
            assessment = replace(assessment, evidence=evidence)
        elif measured.is_sound:
            reason = f"learning the healthy baseline: {self.learner.share:.0%}"
            assessment = self._unjudged(measured, State.LEARNING, reason)
        else:
            assessment = self._unjudged(measured, State.SENSOR_FAULT, measured.flaw.reason)
            assessment = replace(assessment, device_status=measured.flaw.status, evidence=evidence)
        machine = next(j for j in judgements if j.component is assessment.machine.component)
        remarks = machine_reason(machine.alarm.state.level or 0, machine.verdict, machine.hold)
        clauses = assessment.reason, remarks, self.memory.note if assessment.is_judged else ""
        return replace(assessment, reason="; ".join(filter(None, clauses)))

    def _find_evidence(self, recent: list[Measurement], usual: Reference | None) -> list[Evidence]:
        """Where windows repeat, a subclass keeps what was found."""
        return find_evidence(recent, usual, self.machine)

    def _judged(
        self,
        judgements: list[Judgement],
        recent: list[Measurement],
        reference: Reference | None,
        elapsed_s: float,
    ) -> Assessment:
        measured = recent[-1]
        doubts = common_doubts(measured, reference, self.baseline, learns=self.learns)
        doubts += [no_baseline.DOUBT] * self._has_no_baseline
        states = [each.state(recent, elapsed_s, is_doubted=bool(doubts)) for each in judgements]
        if self._has_no_baseline:
            states = [no_baseline.without_index(each) for each in states]
        worst = worst_of(states, "bearing")
        own = judgements[states.index(worst)]
        verdicts = [own.verdict] + [
            each.verdict
            for each, state in zip(judgements, states, strict=True)
            if each.component.kind == "bearing" and state.urgency[:3] == worst.urgency[:3]
        ]
        reason = reason_for(worst.level or 0, verdicts, own.hold, doubts, measured)
        assessment = self._unjudged(measured, worst.state or State.HEALTHY, reason)
        return replace(assessment, components=states, recent=recent, reference=reference)

    def _unjudged(self, measured: Measurement, state: State, reason: str) -> Assessment:
        band = next(iter(self.baseline.bands), None)
        if measured.point and state is not State.STOPPED:
            band = self.baseline.band_for(measured.point)
        is_failure = state is State.SENSOR_FAULT
        return Assessment(
            measurement=measured,
            state=state,
            reason=reason,
            device_status=DeviceStatus.FAILURE if is_failure else measured.flaw.status,
            components=[ComponentState.of(c, self._alarms[c.name].state) for c in self._components],
            learned_share=self.learner.share,
            is_provisional=self.learns and not (band and band.is_frozen),
            judged_ms=self.memory.judged_ms,
        )

    def _learn(
        self,
        recent: list[Measurement],
        reference: Reference | None,
        judgements: list[Judgement],
        elapsed_s: float,
    ) -> None:
        measured, is_raised = recent[-1], bool(self.memory.level)
        self.baseline.age(elapsed_s)
        if not measured.is_sound or measured.is_scrap:
            return
        nearest = max(each.verdict.nearest for each in judgements)
        if reference and not is_raised and not self.baseline.doubt:
            self.learner.refine(measured, elapsed_s, reference, nearest)
        elif not reference:
            # Levels are learned even under a warning, so that worsening can still raise an alarm.
            self.baseline.is_suspect |= is_raised
            is_damaged = is_raised or any(
                each.verdict.score >= 1 for each in judgements if each.component.kind == "bearing"
            )
            self.learner.learn_first(measured, elapsed_s, with_lines=not is_damaged)
            if self.baseline.is_ready:
                self._unchecked_s = CHECK_EVERY_S
                self.learner.baseline = check_reset(
                    self.memory, self.baseline, self._first_day, recent, self.machine
                )
        self._unchecked_s += elapsed_s
        is_due = is_raised or self._unchecked_s >= CHECK_EVERY_S
        if is_due and self._first_day and self.baseline.is_ready:
            self._unchecked_s = 0
            self.learner.baseline = check_accepted(
                self.memory, self.baseline, self._first_day, recent, self.machine
            )
