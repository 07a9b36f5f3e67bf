"""From each Window to an Assessment. No I/O and no clock."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np

from edge.diagnosis.activity import Activity
from edge.diagnosis.alarm import RECENT_S, Alarm, AlarmState, alarms_for
from edge.diagnosis.assessment import Assessment, ComponentState
from edge.diagnosis.baseline import FULL_SPAN_S, Baseline, Reference
from edge.diagnosis.detectors import DETECTORS
from edge.diagnosis.detectors.rise import broadband_rise_db
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Classifier, Measurement, SpeedSource, measure
from edge.diagnosis.rules import weigh
from edge.diagnosis.states import State
from edge.diagnosis.verdict import Verdict, health_index, judge, state_of
from edge.machine import Machine
from edge.window import DeviceStatus, Window

FIRST_LEARNING_S = 10
FIRST_LEARNING_WINDOWS = 3
UNSETTLED_SHARE = 0.4  # of the first learning; a transient before this begins it again
LEARNING_SCORE = 0.6  # nearer to a warning than this, nothing is learned
AVERAGED_S = 4
AVERAGED_WINDOWS = (5, 40)
FRESH_S = 60
BREAK_S = 5  # windows of a history that are further apart tell nothing of a change in speed
SAME_SPEED = 0.05  # measurements further apart are not averaged
STEADY_DB = 6.0
MUFFLED_DB = 6.0


class Monitor:
    """A given baseline is left as it is, unless `learns`. With none, one is learned.

    In a history, the time between two windows of the running machine counts as running time.
    """

    def __init__(
        self,
        machine: Machine,
        classifier: Classifier | None = None,
        baseline: Baseline | None = None,
        *,
        learns: bool = False,
        alarms: dict[str, AlarmState] | None = None,
        speed: SpeedSource | None = None,
        is_history: bool = False,
    ) -> None:
        self.machine, self.classifier = machine, classifier
        self.baseline = baseline if baseline and baseline.bands else Baseline.empty(machine)
        self.learns = learns or not self.baseline.bands
        self.alarms = alarms_for(machine, alarms or {})
        self._speed, self._is_history = speed, is_history
        self._activity = Activity(has_live_speed=speed is not None and speed.is_live)
        fewest, most = AVERAGED_WINDOWS
        averaged = min(max(math.ceil(AVERAGED_S / machine.window_s), fewest), most)
        self._recent: deque[tuple[float, Measurement]] = deque(maxlen=averaged)
        self._running_s = 0.0
        self._last_end_ms: float | None = None
        self._was_running = False

    @property
    def learned_share(self) -> float:
        """Progress of the first learning, from 0 to 1."""
        needed = max(round(FIRST_LEARNING_S / self.machine.window_s), FIRST_LEARNING_WINDOWS)
        learned = sum(band.windows for band in self.baseline.bands)
        return min(learned / needed, 1) if self.learns else 1

    @property
    def is_raised(self) -> bool:
        return any(alarm.state.level for alarm in self.alarms.values())

    def assess(self, window: Window) -> Assessment:
        return self.judge(self.measure(window))

    def measure(self, window: Window) -> Measurement:
        return measure(window, self.machine, self._speed, self.classifier)

    def judge(self, measured: Measurement) -> Assessment:
        gap_s = self._gap_before(measured)
        unjudged = self.screen(measured, gap_s)
        was_running, self._was_running = self._was_running, unjudged is None
        return unjudged or self._judge(measured, measured.duration_s + gap_s * was_running)

    def learn_as_healthy(self, windows: Iterable[Window]) -> None:
        """One recording that the user vouches for. Its sound windows of steady running count."""
        activity, nothing = Activity(), Baseline.empty(self.machine)
        for measured in map(self.measure, windows):
            # Rows with a `time` span the hours between them. The others count from 0.
            self._is_history = (self._last_end_ms or 0) > 1000 * FULL_SPAN_S
            gap_s = self._gap_before(measured)
            if measured.is_sound and not activity.check(measured, nothing):
                self.baseline.learn(measured, measured.duration_s + gap_s)

    def screen(self, measured: Measurement, gap_s: float = 0) -> Assessment | None:
        """Why the window cannot be judged, if it cannot."""
        if gap_s > BREAK_S:
            self._activity.forget()
        if measured.flaw.status is DeviceStatus.FAILURE:
            return self.unjudged(measured)
        # An agent that is switched on with the motor must not learn its run-up.
        is_new = self.learned_share < UNSETTLED_SHARE and not self.is_raised
        self._activity.may_be_starting = is_new
        if not (pause := self._activity.check(measured, self.baseline)):
            return None
        if is_new and pause.state is State.TRANSIENT:
            self.baseline.bands.clear()
        status = DeviceStatus.FAILURE if pause.state is State.SENSOR_FAULT else measured.flaw.status
        unjudged = self.unjudged(measured, is_running=False)
        return replace(unjudged, state=pause.state, reason=pause.reason, device_status=status)

    def unjudged(self, measured: Measurement, *, is_running: bool = True) -> Assessment:
        band = next(iter(self.baseline.bands), None)
        if is_running and measured.point:
            band = self.baseline.band_for(measured.point)
        held = {
            name: ComponentState(alarm.state.level, alarm.state.fault, alarm.state.index_per_day())
            for name, alarm in self.alarms.items()
        }
        return Assessment(
            measurement=measured,
            state=State.SENSOR_FAULT,
            reason=measured.flaw.reason,
            device_status=measured.flaw.status,
            components=dict(sorted(held.items(), key=lambda each: each[1].urgency, reverse=True)),
            learned_share=self.learned_share,
            is_provisional=self.learns and not (band and band.is_frozen),
        )

    def evidence(self, recent: Sequence[Measurement], usual: Reference | None) -> list[Evidence]:
        return [
            each
            for component in self.machine.components
            for detect in DETECTORS[component.kind]
            for each in detect(recent, usual, component)
        ]

    def _gap_before(self, measured: Measurement) -> float:
        last_end_ms = self._last_end_ms
        self._last_end_ms = measured.start_ms + 1e3 * measured.duration_s
        if not self._is_history or last_end_ms is None:
            return 0
        return max((measured.start_ms - last_end_ms) / 1000, 0)

    def _judge(self, measured: Measurement, elapsed_s: float) -> Assessment:
        assert measured.point
        self._running_s += elapsed_s
        self._recent.append((self._running_s, measured))
        recent, is_learning = self._comparable_with(measured), self.learned_share < 1
        reference = None if is_learning else self.baseline.reference(measured.point)
        evidence = weigh(self.evidence(recent, reference))
        verdicts, holds = {}, {}
        for name, alarm in self.alarms.items():
            alarm.state.running_s += elapsed_s
            verdicts[name] = verdict = judge(
                [each for each in evidence if each.is_of_bearing(name)],
                has_baseline=not is_learning,
                has_lasted=alarm.state.has_risen_for_a_day,
            )
            holds[name] = hold = self._reason_to_hold(alarm, recent, reference)
            if verdict.score >= 1 or alarm.state.level or (measured.is_sound and not is_learning):
                floor = max((alarm.state.level or 0) if hold else 0, self.baseline.is_suspect)
                alarm.update(verdict, measured.point, elapsed_s, floor=floor)
        if self.learns:
            self._learn(recent, reference, list(verdicts.values()), elapsed_s)

        if not self.is_raised and not measured.is_sound:
            return replace(self.unjudged(measured), evidence=evidence)
        if not self.is_raised and is_learning:
            reason = f"learning the healthy baseline: {self.learned_share:.0%}"
            return replace(self.unjudged(measured), state=State.LEARNING, reason=reason)
        states = {}
        for name, alarm in self.alarms.items():
            level, verdict = alarm.state.level or 0, verdicts[name]
            # The index follows the evidence, but stays on the same side of a warning as the state.
            score = max(verdict.patient_score, 1) if level else min(verdict.score, 0.99)
            index = health_index(max(score, level) if holds[name] else score)
            alarm.state.note_index(round(index, 1))
            states[name] = component_state(alarm.state, index, recent)
        name = max(states, key=lambda name: states[name].urgency)
        level, verdict = states[name].level or 0, verdicts[name]
        reason = "; ".join([verdict.reason, *notes(evidence, recent, reference)])
        if level and verdict.patient_score < 1:
            why = holds[name] or "the signs are fading, but have not stayed away"
            reason = f"earlier damage is held, as {why}"
        if not level and verdict.patient_score >= 1:
            reason = f"not yet confirmed: {reason}"
        return replace(
            self.unjudged(measured),
            state=state_of(level),
            reason=reason,
            components={name: states[name]} | states,
            evidence=evidence,
            recent=recent,
            reference=reference,
        )

    def _comparable_with(self, latest: Measurement) -> list[Measurement]:
        """Where windows are sparse, only the last few are averaged, so that the lag stays short."""
        return [
            each
            for back, (at_s, each) in zip(
                range(len(self._recent), 0, -1), self._recent, strict=True
            )
            if self._running_s - at_s <= (RECENT_S if back <= AVERAGED_WINDOWS[0] else FRESH_S)
            and is_comparable(each, latest)
        ]

    def _reason_to_hold(
        self, alarm: Alarm, recent: list[Measurement], reference: Reference | None
    ) -> str:
        """Why this window could not show that damage has gone."""
        measured = recent[-1]
        assert measured.point
        if not measured.is_sound:
            return measured.flaw.reason
        if not reference:
            return "there is no baseline yet"
        if not alarm.may_fall_at(measured.point, is_learned=not reference.away):
            return "this speed or load has no baseline"
        if _is_muffled(recent, reference):
            return "vibration is well under the baseline; check the sensor, or reset after a repair"
        if self.baseline.is_suspect and (alarm.state.level or 0) <= 1:
            return "the baseline was learned with it; run `spallwatch reset` after the repair"
        return ""

    def _learn(
        self,
        recent: list[Measurement],
        reference: Reference | None,
        verdicts: list[Verdict],
        elapsed_s: float,
    ) -> None:
        baseline, measured = self.baseline, recent[-1]
        baseline.age(elapsed_s)
        if not measured.is_sound or not measured.point:
            return
        if not reference:
            # Levels are learned even under a warning, so that worsening can still raise an alarm.
            baseline.is_suspect |= self.is_raised
            with_lines = not self.is_raised and all(each.score < 1 for each in verdicts)
            baseline.learn(measured, elapsed_s, with_lines=with_lines)
            return
        band = baseline.band_for(measured.point)
        is_clear = all(each.patient_score < LEARNING_SCORE for each in verdicts)
        if reference.levels_db:
            apart_db = broadband_rise_db([measured], reference)[0]
            is_clear &= np.abs(apart_db - broadband_rise_db(recent, reference)[0]).max() < STEADY_DB
        if is_clear and not self.is_raised and not (band and band.is_frozen):
            if band:
                band.anchor()
            baseline.learn(measured, elapsed_s)


def is_comparable(earlier: Measurement, later: Measurement) -> bool:
    assert earlier.point and later.point
    return later.point.is_near(earlier.point, SAME_SPEED)


def component_state(
    alarm: AlarmState, index: float, recent: Sequence[Measurement]
) -> ComponentState:
    predictions = [each.prediction for each in recent if each.prediction]
    grades = [each.grades[alarm.fault] for each in predictions if alarm.fault in each.grades]
    severity = 0.0 if not alarm.level else median_low(grades) if grades else None
    return ComponentState(alarm.level, alarm.fault, alarm.index_per_day(), index, severity)


def notes(
    evidence: list[Evidence], recent: Sequence[Measurement], reference: Reference | None
) -> list[str]:
    rise_db = max((each.level_db for each in evidence if each.kind == "broadband"), default=0)
    shafts = [each for each in evidence if each.component.kind == "shaft"]
    clauses = [each.text for each in shafts if each.score >= 1 and each.level_db > rise_db]
    if reference and _is_muffled(recent, reference):
        clauses.append("vibration is well under the baseline, so check the sensor's mounting")
    if reference and reference.away:
        clauses.append("this speed or load is new, so margins are wider")
    return clauses + [recent[-1].flaw.reason] * bool(recent[-1].flaw.reason)


def _is_muffled(recent: Sequence[Measurement], reference: Reference) -> bool:
    if reference.away or not reference.levels_db:
        return False
    return bool(broadband_rise_db(recent, reference)[0].mean(axis=1).min() < -MUFFLED_DB)
