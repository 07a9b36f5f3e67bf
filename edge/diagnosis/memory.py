"""What the monitor keeps beside its baseline, and what `accept` and `reset` do to both."""

from collections.abc import Iterable, Sequence

from pydantic import Field

from edge.diagnosis.alarm import Alarm, AlarmState, alarms_for
from edge.diagnosis.baseline import SETTLED_WINDOWS, Baseline, Stored
from edge.diagnosis.detectors import find_evidence
from edge.diagnosis.measurement import Measurement
from edge.diagnosis.operating_point import OperatingPoint
from edge.diagnosis.verdict import Verdict
from edge.features.frequencies import SPEED_ERROR
from edge.machine import Machine

# Doubts that new learning settles; the others are about what was learned.
CHANGES = ("lines", "impacts", "broadband", "local", "dullness")


class OldDamage(Stored):
    line_order: float | None


class Memory(Stored):
    alarms: dict[str, AlarmState] = Field(default_factory=dict)  # by bearing
    shaft_alarms: dict[str, AlarmState] = Field(default_factory=dict)
    judged_ms: int | None = None
    judged_at: OperatingPoint | None = None
    has_changed: bool = False  # the last verdict found the machine unlike its baseline
    note: str = ""  # what a person's last answer means, for `reason`
    accepted: OldDamage | None = None
    before_reset: OldDamage | None = None  # until the new bearing has been compared with it

    @property
    def level(self) -> int:
        return max((each.level or 0 for each in self.alarms.values()), default=0)

    @property
    def every_alarm(self) -> dict[str, AlarmState]:
        return self.alarms | self.shaft_alarms

    def alarms_on(self, machine: Machine) -> dict[str, Alarm]:
        """One for each component, whose states are kept here from now on."""
        bearings, shafts = (
            alarms_for([each for each in machine.components if each.kind == kind], stored)
            for kind, stored in (("bearing", self.alarms), ("shaft", self.shaft_alarms))
        )
        self.alarms = {name: alarm.state for name, alarm in bearings.items()}
        self.shaft_alarms = {name: alarm.state for name, alarm in shafts.items()}
        return bearings | shafts

    def clear(self, name: str) -> None:
        """One component was renewed, while the rest of the machine stays as it is."""
        (self.alarms if name in self.alarms else self.shaft_alarms)[name] = AlarmState()

    @property
    def has_verdict(self) -> bool:
        return self.judged_ms is not None or any(
            a.level is not None for a in self.every_alarm.values()
        )

    @property
    def damage(self) -> OldDamage | None:
        """What is known to be wrong with this bearing, raised or not."""
        if not self.level:
            return self.accepted or self.before_reset
        worst = max(self.alarms.values(), key=lambda each: each.level or 0)
        return OldDamage(line_order=worst.line_order)

    def note_verdict(self, latest: Measurement, verdicts: Iterable[Verdict]) -> None:
        self.judged_ms, self.judged_at = latest.start_ms, latest.point
        self.has_changed = any(
            each.nearest >= 1
            and (each.score >= 1 or any(doubt.kind in CHANGES for doubt in each.doubts))
            for each in verdicts
        )

    def accept(self, baseline: Baseline, note: str) -> Baseline:
        """Gives the baseline from now on: a new one if the machine is no longer like the old."""
        raised = [each for each in self.every_alarm.values() if each.level]
        if raised or self.has_changed:
            baseline = Baseline(signals=baseline.signals, window_s=baseline.window_s)
        else:
            baseline = baseline.model_copy(deep=True)
        baseline.origin, baseline.doubt, baseline.accepted_at = "accepted", "", self.judged_at
        if self.judged_at and (band := baseline.band_for(self.judged_at)):
            band.is_confirmed |= band.windows >= SETTLED_WINDOWS
        worst = max(raised, key=lambda each: each.level or 0, default=None)
        if worst:
            what = "a fault" if worst.fault == "unknown" else f"the {worst.fault} fault"
            what = f"{what.replace('_', '-')} at level {worst.level}"
        else:
            what = "how it ran"
        self.accepted, self.before_reset, self.has_changed = self.damage, None, False
        if worst or not self.accepted:  # a later doubt must not hide that damage was accepted
            self.note = f"{what} was accepted {note}"
        for alarms in (self.alarms, self.shaft_alarms):
            for name, alarm in alarms.items():
                if alarm.level:
                    level = max(alarm.level, alarm.accepted_level)
                    alarms[name] = AlarmState(level=0, accepted_level=level, trend=alarm.trend)
        return baseline

    def after_first_learning(
        self, new: Baseline, old: Baseline | None, recent: Sequence[Measurement], machine: Machine
    ) -> Baseline:
        """The baseline to go on with. The old one tells whether the damage is still there."""
        damage, self.before_reset = self.before_reset, None
        if not damage or not old or not recent[-1].point:
            return new
        evidence = find_evidence(recent, old.reference(recent[-1].point), machine)
        shown = [e for e in evidence if e.shows_damage and e.component.kind == "bearing"]
        orders = [each.order for each in shown if each.order]
        if any(abs(order / (damage.line_order or order) - 1) <= SPEED_ERROR for order in orders):
            self.note = "the lines from before the reset are still there"
            return old
        if shown:
            new.doubt = (
                f"against the baseline from before the reset, it shows {shown[0].text}: if the "
                "bearing is new or the sensor was moved, run `spallwatch accept`"
            )
        return new
