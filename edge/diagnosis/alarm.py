"""The alarm state: verdicts made steady by delays and a deadband, and the trend."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from edge.diagnosis.baseline import FULL_SPAN_S, SPEED_BAND, Stored
from edge.diagnosis.operating_point import OperatingPoint
from edge.diagnosis.verdict import ALARM_LEVEL, TOP_LEVEL, Verdict
from edge.machine import Machine

DEADBAND = 0.25
RECENT_S = 2 * 3600
TREND_STEP_S = 3600
TREND_STEPS = 72
LEAST_TREND_STEPS = 3


@dataclass(frozen=True)
class Delay:
    """Both must pass, so that one row of a sparse history does not decide alone."""

    seconds: float
    windows: int


WARNING_DELAY = Delay(3, 3)
ALARM_DELAY = Delay(10, 3)
WEAK_LINES_DELAY = Delay(1200, 3)
OFF_DELAY = Delay(30, 5)
NAMING_DELAY = Delay(2, 3)


class Timer:
    """How long a condition has held, from the first window that showed it."""

    def __init__(self, delay: Delay, *, forgives: bool = False) -> None:
        self._delay = delay
        self._forgives = forgives  # a lapse only takes back as much time as it lasts
        self._seconds, self._windows = 0.0, 0

    def has_held(self, holds: bool, elapsed_s: float) -> bool:
        if holds:
            self._seconds = min(
                self._seconds + elapsed_s * bool(self._windows), self._delay.seconds
            )
            self._windows += 1
        elif self._forgives and self._seconds > elapsed_s:
            self._seconds -= elapsed_s
        else:
            self._seconds, self._windows = 0, 0
        is_due = (
            self._seconds >= self._delay.seconds - 1e-6 and self._windows >= self._delay.windows
        )
        return holds and is_due


class TrendStep(Stored):
    start_s: float
    index: float  # the mean health index
    windows: int = 1


class AlarmState(Stored):
    level: int | None = Field(default=None, ge=0, le=TOP_LEVEL)  # None until the first verdict
    fault: str = "none"
    seen_at: OperatingPoint | None = None  # where the damage last showed
    running_s: float = 0
    risen_s: float | None = None  # how long the broadband rise has stood
    trend: list[TrendStep] = Field(default_factory=list)

    @property
    def has_risen_for_a_day(self) -> bool:
        return (self.risen_s or 0) >= FULL_SPAN_S

    def note_index(self, index: float) -> None:
        if self.trend and self.running_s - self.trend[-1].start_s < TREND_STEP_S:
            step = self.trend[-1]
            step.windows += 1
            step.index += (index - step.index) / step.windows
        else:
            step = TrendStep(start_s=self.running_s, index=index)
            self.trend = [*self.trend[1 - TREND_STEPS :], step]

    def index_per_day(self) -> float | None:
        if len(self.trend) < LEAST_TREND_STEPS:
            return None
        days = np.array([step.start_s for step in self.trend]) / FULL_SPAN_S
        days -= days.mean()
        return float(days @ [step.index for step in self.trend] / (days @ days))


class Alarm:
    """Moves an AlarmState by each verdict. Its timers start afresh with the agent."""

    def __init__(self, state: AlarmState) -> None:
        self.state = state
        levels = range(1, TOP_LEVEL + 1)
        self._on = {
            n: Timer(ALARM_DELAY if n >= ALARM_LEVEL else WARNING_DELAY, forgives=True)
            for n in levels
        }
        self._off = {n: Timer(OFF_DELAY) for n in levels}
        self._weak = Timer(WEAK_LINES_DELAY, forgives=True)
        self._naming = Timer(NAMING_DELAY, forgives=True)

    def may_fall_at(self, point: OperatingPoint, *, is_learned: bool) -> bool:
        """Wide margins at a new speed could hide the damage, so they cannot clear it."""
        seen_at = self.state.seen_at
        return is_learned or seen_at is None or point.is_near(seen_at, SPEED_BAND)

    def update(
        self, verdict: Verdict, point: OperatingPoint, elapsed_s: float, *, floor: int
    ) -> None:
        """The level does not fall below `floor`."""
        state = self.state
        score = verdict.patient_score if state.level else verdict.score
        level = state.level or 0
        # After so long a gap there is nothing to debounce, and "healthy" would be a guess.
        if elapsed_s > RECENT_S:
            level = max(level, min(int(score), ALARM_LEVEL - 1))
        rises = [n for n, timer in self._on.items() if timer.has_held(score >= n, elapsed_s)]
        if self._weak.has_held(verdict.patient_score >= 1, elapsed_s):
            rises.append(1)
        falls = [
            n - 1
            for n, timer in self._off.items()
            if timer.has_held(n > floor and score < n - DEADBAND, elapsed_s)
        ]
        state.level = max([min([level, *falls]), *rises, floor])
        if not state.level:
            state.seen_at = None
        elif score >= state.level or state.seen_at is None:
            state.seen_at = point
        self._name(verdict.faults, elapsed_s)
        self._time_rise(verdict.has_broadband_rise, elapsed_s)

    def _name(self, faults: tuple[str, ...], elapsed_s: float) -> None:
        """A part keeps its name while its lines fade, as they do late in a bearing's life."""
        state = self.state
        is_other = self._naming.has_held(bool(faults) and state.fault not in faults, elapsed_s)
        if not state.level:
            state.fault = "none"
        elif state.fault == "none" or is_other:
            state.fault = faults[0] if faults else "unknown"
            self._naming = Timer(NAMING_DELAY, forgives=True)

    def _time_rise(self, has_rise: bool, elapsed_s: float) -> None:
        state = self.state
        if has_rise:
            state.risen_s = 0 if state.risen_s is None else state.risen_s + elapsed_s
        elif state.level and (state.risen_s or 0) > elapsed_s:
            state.risen_s = (state.risen_s or 0) - elapsed_s
        else:
            state.risen_s = None


def alarms_for(machine: Machine, stored: dict[str, AlarmState]) -> dict[str, Alarm]:
    """One for each bearing. A renamed bearing must not lose its alarm, so it takes up the worst
    of those whose names are gone."""
    names = [each.name for each in machine.components if each.kind == "bearing"]
    orphans = [state for name, state in stored.items() if name not in names]
    worst = max(orphans, key=lambda state: state.level or 0, default=AlarmState())
    return {name: Alarm(stored.get(name) or worst.model_copy(deep=True)) for name in names}
