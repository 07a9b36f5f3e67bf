"""What the monitor makes of one window. Every output is built from this."""

from dataclasses import dataclass, field
from typing import Self

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.states import State
from edge.diagnosis.verdict.alarm import AlarmState
from edge.diagnosis.verdict.attribution import is_same_family
from edge.diagnosis.verdict.growth import Trend
from edge.machine.component import Component
from edge.window import DeviceStatus


@dataclass(frozen=True)
class ComponentState:
    """A component's alarm state, which is held while nothing is judged."""

    component: Component
    level: int | None  # None until its first verdict
    fault: str
    line_order: float | None
    since_ms: int | None
    index_per_day: float | None
    trend: Trend | None
    # Only from a window that is judged:
    state: State | None = None
    index: float | None = None
    severity: float | None = None

    @classmethod
    def of(cls, component: Component, alarm: AlarmState) -> Self:
        held = alarm.level, alarm.fault, alarm.line_order, alarm.since_ms
        return cls(component, *held, alarm.trend.per_day(), alarm.growth.trend)

    @property
    def urgency(self) -> tuple[int, bool, bool, float]:
        is_named = self.fault not in ("none", "unknown")
        return self.level or 0, is_named, self.state is State.UNSURE, -(self.index or 0)


def worst_of(states: list[ComponentState], kind: str) -> ComponentState:
    return max((each for each in states if each.component.kind == kind), key=lambda s: s.urgency)


@dataclass(frozen=True)
class Assessment:
    measurement: Measurement
    state: State  # the worst bearing's, or why it is not judged
    reason: str
    device_status: DeviceStatus
    components: list[ComponentState]
    learned_share: float
    is_provisional: bool
    judged_ms: int | None
    # What the verdict rests on, if there is one:
    evidence: list[Evidence] = field(default_factory=list)
    recent: list[Measurement] = field(default_factory=list)
    reference: Reference | None = None

    @property
    def worst(self) -> ComponentState:
        """Of the bearings."""
        return worst_of(self.components, "bearing")

    @property
    def machine(self) -> ComponentState:
        """The worst of all that is not a bearing."""
        return worst_of(self.components, "shaft")

    @property
    def damaged_bearing(self) -> Component | None:
        """None if there is none, or another is raised on what may be the same signs."""
        worst = self.worst
        for other in self.components:
            if other is not worst and other.level and other.component.kind == "bearing":
                orders = worst.line_order, other.line_order
                if not orders[0] or (orders[1] and is_same_family(orders[0], orders[1])):
                    return None
        return worst.component if worst.level else None

    @property
    def is_judged(self) -> bool:
        return self.worst.state is not None

    @property
    def rpm(self) -> float | None:
        if self.state is State.STOPPED:
            return 0.0
        return round(60 * self.measurement.shaft_hz, 1) if self.measurement.point else None
