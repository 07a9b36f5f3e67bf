"""What the monitor makes of one window. Every output is built from this."""

from dataclasses import dataclass, field
from typing import Self

from edge.diagnosis.alarm import AlarmState
from edge.diagnosis.baseline import Reference
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement
from edge.diagnosis.states import State
from edge.window import DeviceStatus


@dataclass(frozen=True)
class ComponentState:
    """A component's alarm state, which is held while nothing is judged."""

    level: int | None  # None until its first verdict
    fault: str
    line_order: float | None
    since_ms: int | None
    index_per_day: float | None
    index: float | None = None  # only from a window that is judged, as is `severity`
    severity: float | None = None

    @classmethod
    def of(cls, alarm: AlarmState) -> Self:
        return cls(
            alarm.level, alarm.fault, alarm.line_order, alarm.since_ms, alarm.trend.per_day()
        )

    @property
    def urgency(self) -> tuple[int, bool, float]:
        return self.level or 0, self.fault not in ("none", "unknown"), -(self.index or 0)


@dataclass(frozen=True)
class Assessment:
    measurement: Measurement
    state: State  # the worst bearing's, or why it is not judged
    reason: str
    device_status: DeviceStatus
    components: dict[str, ComponentState]  # by name, the worst first
    learned_share: float
    is_provisional: bool
    judged_ms: int | None
    # What the verdict rests on, if there is one:
    evidence: list[Evidence] = field(default_factory=list)
    recent: list[Measurement] = field(default_factory=list)
    reference: Reference | None = None

    @property
    def worst(self) -> ComponentState:
        return next(iter(self.components.values()))

    @property
    def is_judged(self) -> bool:
        return self.worst.index is not None

    @property
    def rpm(self) -> float | None:
        if self.state is State.STOPPED:
            return 0.0
        return round(60 * self.measurement.shaft_hz, 1) if self.measurement.point else None
