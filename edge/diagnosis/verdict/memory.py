"""What the monitor keeps beside its baseline, and what a person's answers do to it."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from edge.diagnosis.baseline.band import SETTLED_WINDOWS
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.detectors.findings import Finding, changes_in, seen_in, size_db
from edge.diagnosis.measure.measurement import Measurement, OperatingPoint
from edge.diagnosis.states import DAMAGE_DB
from edge.diagnosis.stored import Stored
from edge.diagnosis.verdict.alarm import Alarm, AlarmState, alarms_for
from edge.machine import Machine


class Change(Stored):
    """How the machine was unlike its baseline."""

    size_db: float = 0  # the rise and the lines together
    line_order: float | None = None


class LastAnswer(Stored):
    """What came of a person's last `accept` or `reset`."""

    outcome: Literal["accepted", "grown", "reset_undone"]
    fault: str = "none"  # what was accepted, and its level
    level: int = 0
    date: str = ""
    note: str = ""


class Memory(Stored):
    alarms: dict[str, AlarmState] = Field(default_factory=dict)  # by bearing
    shaft_alarms: dict[str, AlarmState] = Field(default_factory=dict)
    judged_ms: int | None = None
    judged_at: OperatingPoint | None = None
    change: Change | None = None  # at its greatest, since the last verdict that found none
    # Either is checked against the last baseline that vouched for health:
    accepted: Change | None = None
    before_reset: Change | None = None
    last_answer: LastAnswer | None = None

    @property
    def level(self) -> int:
        """The worst bearing's."""
        return max((each.level or 0 for each in self.alarms.values()), default=0)

    @property
    def every_alarm(self) -> dict[str, AlarmState]:
        return self.alarms | self.shaft_alarms

    @property
    def is_raised(self) -> bool:
        return any(each.level for each in self.every_alarm.values())

    @property
    def has_verdict(self) -> bool:
        return any(each.level is not None for each in self.every_alarm.values()) or bool(
            self.judged_at
        )

    def alarms_on(self, machine: Machine) -> dict[str, Alarm]:
        """One for each component, whose states are kept here from now on."""
        bearings, shafts = (
            alarms_for([each for each in machine.components if each.kind == kind], stored)
            for kind, stored in (("bearing", self.alarms), ("shaft", self.shaft_alarms))
        )
        self.alarms = {name: alarm.state for name, alarm in bearings.items()}
        self.shaft_alarms = {name: alarm.state for name, alarm in shafts.items()}
        return bearings | shafts

    def note_verdict(self, latest: Measurement, findings: Sequence[Finding]) -> None:
        self.judged_ms, self.judged_at = latest.start_ms, latest.point
        if self.level or changes_in(findings):
            self.change = self._known_change(size_db(seen_in(findings)))
        else:
            self.change = None

    def after_reset(self, component: str | None = None) -> "Memory":
        """The alarms of the other components stand, if only one was renewed."""
        if component in self.every_alarm and any(
            each.level for name, each in self.every_alarm.items() if name != component
        ):
            kept = self.model_copy(deep=True, update={"accepted": None, "last_answer": None})
            alarms = kept.alarms if component in kept.alarms else kept.shaft_alarms
            alarms[component] = AlarmState()
            return kept
        change = self._known_change() if self.level or self.change else None
        return Memory(before_reset=change or self.accepted or self.before_reset)

    def accept(self, baseline: Baseline, date: str, note: str) -> Baseline:
        """Gives the baseline from now on: a new one if the machine is no longer like the old."""
        worst = max(self.every_alarm.values(), key=lambda each: each.level or 0)
        if worst.level or self.change:
            baseline = Baseline.empty(baseline)
            change, earlier = self._known_change(), self.accepted or Change()
            self.accepted = Change(
                size_db=earlier.size_db + change.size_db,
                line_order=change.line_order or earlier.line_order,
            )
        else:
            baseline = baseline.model_copy(deep=True)
        baseline.trust, baseline.accepted_at = baseline.trust.once_accepted(), self.judged_at
        if self.judged_at and (band := baseline.band_for(self.judged_at)):
            band.is_confirmed |= band.windows >= SETTLED_WINDOWS

        # Accepting a later doubt must not hide that damage was accepted.
        if worst.level or not (self.last_answer and self.last_answer.level):
            self.last_answer = LastAnswer(
                outcome="accepted", fault=worst.fault, level=worst.level or 0, date=date, note=note
            )
        self.change = self.before_reset = None
        for alarms in (self.alarms, self.shaft_alarms):
            alarms |= {n: AlarmState(level=0, trend=a.trend) for n, a in alarms.items() if a.level}
        return baseline

    def _known_change(self, now_db: float = 0) -> Change:
        worst = max(self.alarms.values(), key=lambda each: each.level or 0, default=AlarmState())
        if self.change or now_db:
            known_db = self.change.size_db if self.change else 0
        else:  # it may have only its level to go by
            known_db = DAMAGE_DB[worst.level] if worst.level else 0
        return Change(size_db=max(known_db, now_db), line_order=worst.line_order)
