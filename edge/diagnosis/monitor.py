"""From each Window to an Assessment. No I/O and no clock."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from statistics import median_low

from edge.diagnosis.activity import Activity, Pause
from edge.diagnosis.alarm import Alarm, alarms_for
from edge.diagnosis.assessment import Assessment, ComponentState
from edge.diagnosis.baseline import Baseline, Reference
from edge.diagnosis.detectors import find_evidence
from edge.diagnosis.learning import Learner
from edge.diagnosis.measurement import Classifier, Measurement, SpeedSource, measure
from edge.diagnosis.memory import Memory
from edge.diagnosis.reasons import doubts_beside, reason_for, reason_to_hold
from edge.diagnosis.recent import Recent
from edge.diagnosis.states import State
from edge.diagnosis.verdict import Verdict, health_index, judge, state_of
from edge.machine import Machine
from edge.window import DeviceStatus, Window

BREAK_S = 5  # windows of a history that are further apart tell nothing of a change in speed
BLIND_S = 300
LABELLED_WINDOWS = 10  # whose lines are looked at together


class Monitor:
    """A given baseline is left as it is, unless `learns`. With none, one is learned.

    In a history, the time between two windows of the running machine counts as running time.
    `before_reset` is the baseline of the bearing before this one.
    """

    def __init__(
        self,
        machine: Machine,
        classifier: Classifier | None = None,
        baseline: Baseline | None = None,
        *,
        learns: bool = False,
        memory: Memory | None = None,
        before_reset: Baseline | None = None,
        speed: SpeedSource | None = None,
        is_history: bool = False,
    ) -> None:
        self.machine, self.classifier = machine, classifier
        self.learner = Learner(baseline or Baseline.empty(machine))
        self.learns = learns or not self.baseline.bands
        self.memory = memory or Memory()
        self._alarms = alarms_for(machine, self.memory.alarms)
        self.memory.alarms = {name: alarm.state for name, alarm in self._alarms.items()}
        self._before_reset, self._speed, self._is_history = before_reset, speed, is_history
        self._activity = Activity(has_live_speed=speed is not None and speed.is_live)
        self._recent = Recent(machine.window_s)
        self._last_end_ms: float | None = None
        self._last_state = State.STOPPED
        self._was_running = False
        self._blind_s = 0.0

    @property
    def baseline(self) -> Baseline:
        return self.learner.baseline

    def assess(self, window: Window) -> Assessment:
        return self.judge(self.measure(window))

    def measure(self, window: Window) -> Measurement:
        return measure(window, self.machine, self._speed, self.classifier)

    def judge(self, measured: Measurement) -> Assessment:
        gap_s = self._gap_before(measured)
        self._recent.pass_time(gap_s)
        pause = self._pause(measured, gap_s)
        if pause:
            assessment = self._unjudged(measured, pause.state, pause.reason)
        else:
            assessment = self._judge(measured, measured.duration_s + gap_s * self._was_running)
        self._was_running = pause is None
        return self._with_blindness(assessment, gap_s)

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
            if signs := [e for e in find_evidence(stretch, None, self.machine) if e.shows_damage]:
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
        self._activity.may_be_starting = not self.baseline.is_ready and not self.memory.level
        return self._activity.check(measured, self.baseline)

    def _judge(self, measured: Measurement, elapsed_s: float) -> Assessment:
        assert measured.point
        recent = self._recent.with_latest(measured)
        reference = self.baseline.reference(measured.point) if self.baseline.is_ready else None
        # Lines that a person has accepted are no news while they are being learned.
        is_accepting = reference is None and self.baseline.origin == "accepted"
        evidence = [] if is_accepting else find_evidence(recent, reference, self.machine)
        verdicts, holds = {}, {}
        for name, alarm in self._alarms.items():
            own = [each for each in evidence if each.component.is_bearing(name)]
            verdicts[name] = verdict = judge(own, alarm.state.accepted_level)
            holds[name] = reason_to_hold(alarm.state, verdict, measured, reference, self.baseline)
            at_once = self._recent.is_new_visit and reference is not None
            alarm.update(verdict, measured, elapsed_s, may_clear=not holds[name], at_once=at_once)
        if self.learns:
            self._learn(recent, reference, list(verdicts.values()), elapsed_s)

        if not self.memory.level and not measured.is_sound:
            unjudged = self._unjudged(measured, State.SENSOR_FAULT, measured.flaw.reason)
            return replace(unjudged, device_status=measured.flaw.status, evidence=evidence)
        if not self.memory.level and reference is None:
            reason = f"learning the healthy baseline: {self.learner.share:.0%}"
            return self._unjudged(measured, State.LEARNING, reason)

        states = {n: _judged(a, verdicts[n], recent, elapsed_s) for n, a in self._alarms.items()}
        name = max(states, key=lambda name: (states[name].urgency, verdicts[name].nearest))
        doubts = doubts_beside(verdicts.values(), measured, reference, self.baseline, self.learns)
        level = states[name].level or 0
        is_unsure = not level and (bool(doubts) or any(v.score >= 1 for v in verdicts.values()))
        self.memory.note_verdict(measured, verdicts.values())
        alike = [
            verdicts[n]
            for n in {name: 0} | states
            if states[n].urgency[:2] == states[name].urgency[:2]
        ]
        reason = reason_for(level, alike, holds[name], doubts, evidence, measured)
        return replace(
            self._unjudged(measured, State.UNSURE if is_unsure else state_of(level), reason),
            reason="; ".join(filter(None, [reason, self.memory.note])),
            components={name: states[name]} | states,
            evidence=evidence,
            recent=recent,
            reference=reference,
        )

    def _unjudged(self, measured: Measurement, state: State, reason: str) -> Assessment:
        band = next(iter(self.baseline.bands), None)
        if measured.point and state is not State.STOPPED:
            band = self.baseline.band_for(measured.point)
        held = {name: ComponentState.of(alarm.state) for name, alarm in self._alarms.items()}
        is_failure = state is State.SENSOR_FAULT
        return Assessment(
            measurement=measured,
            state=state,
            reason=reason,
            device_status=DeviceStatus.FAILURE if is_failure else measured.flaw.status,
            components=dict(sorted(held.items(), key=lambda each: each[1].urgency, reverse=True)),
            learned_share=self.learner.share,
            is_provisional=self.learns and not (band and band.is_frozen),
            judged_ms=self.memory.judged_ms,
        )

    def _with_blindness(self, assessment: Assessment, gap_s: float) -> Assessment:
        """A machine that may be running and gets no verdict must not look watched."""
        was_blind = self._blind_s > 0 and self._last_state is not State.STOPPED
        self._last_state = assessment.state
        if assessment.is_judged:
            self._blind_s = 0
        elif assessment.state is not State.STOPPED:
            gap_s *= was_blind and assessment.state is not State.LEARNING
            self._blind_s += assessment.measurement.duration_s + gap_s
            if self._blind_s >= BLIND_S and assessment.device_status is DeviceStatus.NORMAL:
                reason = f"{assessment.reason}; no verdict for {self._blind_s / 60:.0f} minutes"
                status = DeviceStatus.OUT_OF_SPECIFICATION
                return replace(assessment, reason=reason, device_status=status)
        return assessment

    def _learn(
        self,
        recent: list[Measurement],
        reference: Reference | None,
        verdicts: list[Verdict],
        elapsed_s: float,
    ) -> None:
        measured, is_raised = recent[-1], bool(self.memory.level)
        self.baseline.age(elapsed_s)
        if not measured.is_sound or measured.is_scrap:
            return
        nearest = max(each.nearest for each in verdicts)
        if reference and not is_raised and not self.baseline.doubt:
            self.learner.refine(measured, elapsed_s, reference, nearest)
        elif not reference:
            # Levels are learned even under a warning, so that worsening can still raise an alarm.
            self.baseline.is_suspect |= is_raised
            is_damaged = is_raised or any(each.score >= 1 for each in verdicts)
            self.learner.learn_first(measured, elapsed_s, with_lines=not is_damaged)
            if self.baseline.is_ready:
                self.learner.baseline = self.memory.after_first_learning(
                    self.baseline, self._before_reset, recent, self.machine
                )


def _judged(
    alarm: Alarm, verdict: Verdict, recent: list[Measurement], elapsed_s: float
) -> ComponentState:
    state = alarm.state
    # The index follows the evidence, but stays on the same side of a warning as the state.
    index = health_index(
        max(verdict.score, state.level) if state.level else min(verdict.score, 0.99)
    )
    state.trend.note(index, elapsed_s)
    predictions = [each.prediction for each in recent if each.prediction]
    grades = [each.grades[state.fault] for each in predictions if state.fault in each.grades]
    severity = 0.0 if not state.level else median_low(grades) if grades else None
    return replace(ComponentState.of(state), index=index, severity=severity)
