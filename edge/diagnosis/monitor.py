"""From each Window to the bearing's Health. No I/O and no clock."""

import math
from collections import deque
from dataclasses import replace

from edge.diagnosis.alarm import RECENT_S, Alarm, AlarmState
from edge.diagnosis.baseline import Baseline
from edge.diagnosis.evidence import DEFAULT_MARGINS, Margins
from edge.diagnosis.findings import Findings, examine, fault_codes, is_comparable
from edge.diagnosis.indicators import Indicators
from edge.diagnosis.observer import Observer, Sighting
from edge.diagnosis.states import FAULT_CODES, State
from edge.diagnosis.verdict import state_of
from edge.machine import Machine
from edge.model.model_file import Model
from edge.publish.health import Health
from edge.sources.speed import SpeedConfig
from edge.window import Window

FIRST_LEARNING_S = 10
FIRST_LEARNING_WINDOWS = 3
UNSETTLED_SHARE = 0.4  # of the first learning; a transient before this begins it again
LEARNING_SCORE = 0.6  # nearer to a warning than this, nothing is learned
AVERAGED_S = 4
AVERAGED_WINDOWS = (5, 40)
FRESH_S = 60
BREAK_S = 5  # windows of a history that are further apart tell nothing of a change in speed


class Monitor:
    """A given baseline is left as it is, unless `learns`. With none, one is learned.

    In a history, the time between two windows of the running machine counts as running time.
    """

    def __init__(
        self,
        machine: Machine,
        model: Model | None = None,
        baseline: Baseline | None = None,
        *,
        learns: bool = False,
        alarm: AlarmState | None = None,
        speed: SpeedConfig | None = None,
        is_history: bool = False,
        margins: Margins = DEFAULT_MARGINS,
    ) -> None:
        self.machine, self.model = machine, model
        self.baseline = baseline if baseline and baseline.bands else Baseline.empty(machine)
        self.learns = learns or not self.baseline.bands
        self.alarm = Alarm(alarm or AlarmState())
        self.findings: Findings | None = None  # behind the latest verdict
        self._observer = Observer(speed)
        self._is_history, self._margins = is_history, margins
        fewest, most = AVERAGED_WINDOWS
        averaged = min(max(math.ceil(AVERAGED_S / machine.window_s), fewest), most)
        self._recent: deque[tuple[float, Sighting]] = deque(maxlen=averaged)
        self._last_end_ms: float | None = None
        self._was_running = False

    @property
    def learned_share(self) -> float:
        """Progress of the first learning, from 0 to 1."""
        needed = max(round(FIRST_LEARNING_S / self.machine.window_s), FIRST_LEARNING_WINDOWS)
        learned = sum(band.windows for band in self.baseline.bands)
        return min(learned / needed, 1) if self.learns else 1

    def assess(self, window: Window) -> Health:
        gap_s = self._gap_before(window)
        if gap_s > BREAK_S:
            self._observer.activity.forget()
        # An agent that is switched on with the motor must not learn its run-up.
        is_new = self.learned_share < UNSETTLED_SHARE and not self.alarm.state.level
        self._observer.activity.may_be_starting = is_new
        seen = self._observer.observe(window, self.machine, self.model, self.baseline)
        health = seen.health
        if is_new and health.state is State.TRANSIENT:
            self.baseline.bands.clear()
        if seen.reading:
            elapsed_s = window.duration_s + gap_s * self._was_running
            health = self._judge(seen, seen.reading, elapsed_s)
        self._was_running = seen.reading is not None

        state = self.alarm.state
        if state.level is not None:
            health = replace(
                health,
                bearing_state_code=int(state_of(state.level)),
                bearing_fault_code=fault_codes(self.model).get(state.fault, FAULT_CODES["unknown"]),
            )
        band = next(iter(self.baseline.bands), None)
        if seen.reading:
            band = self.baseline.band_for(seen.reading.duty)
        return replace(
            health,
            health_index_per_day=state.index_per_day(),
            learning_percent=round(100 * self.learned_share, 1),
            baseline_provisional=int(self.learns and not (band and band.is_frozen)),
        )

    def _gap_before(self, window: Window) -> float:
        last_end_ms, self._last_end_ms = (
            self._last_end_ms,
            window.start_ms + 1e3 * window.duration_s,
        )
        if not self._is_history or last_end_ms is None:
            return 0
        return max((window.start_ms - last_end_ms) / 1000, 0)

    def _judge(self, seen: Sighting, reading: Indicators, elapsed_s: float) -> Health:
        state = self.alarm.state
        state.running_s += elapsed_s
        self._recent.append((state.running_s, seen))
        is_learning = self.learned_share < 1
        self.findings = findings = examine(
            self._comparable_with(seen),
            self.machine,
            self.model,
            None if is_learning else self.baseline,
            self._margins,
            has_lasted=state.has_risen_for_a_day,
        )
        verdict = findings.verdict
        hold = self._reason_to_hold(seen, reading, findings)
        if verdict.score >= 1 or state.level or (seen.is_sound and not is_learning):
            self.alarm.update(verdict, reading.duty, elapsed_s, floor=self._floor(hold))
        if self.learns:
            self._learn(seen, reading, findings, elapsed_s)

        if not state.level and not seen.is_sound:
            return replace(seen.health, **findings.indicators())
        if not state.level and is_learning:
            reason = f"learning the healthy baseline: {self.learned_share:.0%}"
            return replace(seen.health, state=State.LEARNING, reason=reason)
        level = state.level or 0
        # The index follows the evidence, but stays on the same side of a warning as the state.
        score = max(verdict.patient_score, 1) if level else min(verdict.score, 0.99)
        score = max(score, level) if hold else score
        health = findings.judged(seen.health, level, state.fault, score, self.model)
        state.note_index(health.health_index or 0)
        if level and verdict.patient_score < 1:
            why = hold or "the signs are fading, but have not stayed away"
            return replace(health, reason=f"earlier damage is held, as {why}")
        if not level and verdict.patient_score >= 1:
            return replace(health, reason=f"not yet confirmed: {health.reason}")
        return health

    def _comparable_with(self, seen: Sighting) -> list[Sighting]:
        """Where windows are sparse, only the last few are averaged, so that the lag stays short."""
        now_s = self.alarm.state.running_s
        return [
            each
            for back, (at_s, each) in zip(
                range(len(self._recent), 0, -1), self._recent, strict=True
            )
            if now_s - at_s <= (RECENT_S if back <= AVERAGED_WINDOWS[0] else FRESH_S)
            and is_comparable(each, seen)
        ]

    def _reason_to_hold(self, seen: Sighting, reading: Indicators, findings: Findings) -> str:
        """Why this window could not show that damage has gone."""
        if not seen.is_sound:
            return seen.health.reason
        if not findings.evidence.has_baseline:
            return "there is no baseline yet"
        if not self.alarm.may_fall_at(reading.duty, is_learned=findings.evidence.is_duty_learned):
            return "this speed or load has no baseline"
        if findings.evidence.is_muffled:
            return "vibration is well under the baseline; check the sensor, or reset after a repair"
        if self.baseline.is_suspect and (self.alarm.state.level or 0) <= 1:
            return "the baseline was learned with it; run `spallwatch reset` after the repair"
        return ""

    def _floor(self, hold: str) -> int:
        level = self.alarm.state.level or 0
        return max(level if hold else 0, self.baseline.is_suspect)

    def _learn(
        self, seen: Sighting, reading: Indicators, findings: Findings, elapsed_s: float
    ) -> None:
        baseline, is_warning = self.baseline, bool(self.alarm.state.level)
        baseline.age(elapsed_s)
        if not seen.is_sound:
            return
        if self.learned_share < 1:
            # Levels are learned even under a warning, so that worsening can still raise an alarm.
            baseline.is_suspect |= is_warning
            with_lines = not is_warning and findings.verdict.score < 1
            baseline.learn(reading, elapsed_s, with_lines=with_lines)
            return
        band = baseline.band_for(reading.duty)
        is_clear = findings.verdict.patient_score < LEARNING_SCORE and findings.evidence.is_steady
        if is_clear and not is_warning and not (band and band.is_frozen):
            if band:
                band.anchor()
            baseline.learn(reading, elapsed_s)
