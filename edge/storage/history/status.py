"""How the machine stands at one window."""

from typing import Literal

from edge.diagnosis.assessment import Assessment, ComponentState
from edge.diagnosis.states import State
from edge.diagnosis.stored import Stored
from edge.diagnosis.verdict.verdict import state_of
from edge.diagnosis.wording import no_baseline
from edge.diagnosis.wording.advice import advice_for, leading
from edge.machine import Machine, SignalKind
from edge.messages.flatten import sensor_levels
from edge.storage.history.entry import Entry


class ComponentStatus(Stored):
    name: str
    kind: Literal["bearing", "shaft"]
    signals: tuple[str, ...]
    ratio: float  # its shaft's turns for one of the motor's
    fault_orders: dict[str, float]
    state: str  # a held warning or alarm; else its own verdict, or why it is not judged
    level: int | None
    fault: str
    line_order: float | None
    since_ms: int | None
    index: float | None
    trend: str | None
    advice: str
    doubt: str = ""  # why it is unsure, where that is not the whole machine's reason


class SignalStatus(Stored):
    name: str
    kind: SignalKind
    unit: str
    rms: float
    peak: float
    kurtosis: float
    velocity_mm_s: float | None
    iso_zone: str | None
    rise_db: float | None

    @property
    def crest(self) -> float | None:
        return self.peak / self.rms if self.rms else None


class Status(Entry):
    state: str
    reason: str
    trend: str | None
    advice: str
    rpm: float | None
    components: list[ComponentStatus]
    signals: list[SignalStatus]
    last_answer: str | None = None  # the id of the last `accept` or `reset` before it

    @property
    def level(self) -> int:
        return max(each.level or 0 for each in self.components)


def status_of(assessment: Assessment, machine: Machine) -> Status:
    measured = assessment.measurement
    components = [
        component_status(c, assessment.state, measured.ratios) for c in assessment.components
    ]
    common = no_baseline.DOUBT if assessment.recent and not assessment.reference else ""
    for each in components:
        doubts = (
            e.text
            for e in assessment.evidence
            if e.is_doubt and e.counts and e.component.name == each.name
        )
        if (
            each.state == State.UNSURE.label
            and (doubt := next(doubts, common)) not in assessment.reason
        ):
            each.doubt = doubt
    return Status(
        ts_ms=measured.start_ms,
        state=assessment.state.label,
        reason=assessment.reason,
        trend=leading(assessment.components).trend,
        advice=advice_for(assessment.components, assessment.state, assessment.device_status),
        rpm=assessment.rpm,
        components=components,
        signals=[
            SignalStatus(name=own.spec.name, kind=own.spec.kind, peak=own.peak, **vars(levels))
            for own, levels in zip(
                measured.signals, sensor_levels(assessment, machine), strict=True
            )
        ],
    )


def component_status(
    held: ComponentState, otherwise: State, ratios: dict[str, float] | None = None
) -> ComponentStatus:
    """`otherwise` is its state where it has no verdict. `ratios` are those that were measured."""
    part = held.component
    state = otherwise if held.state is None else held.state
    ratio = (ratios or {}).get(part.shaft.name, part.ratio) if part.shaft else 1
    return ComponentStatus(
        name=part.name,
        kind=part.kind,
        signals=part.signals,
        ratio=ratio,
        fault_orders={fault: o * ratio / part.ratio for fault, o in part.fault_orders.items()},
        state=(state_of(held.level) if held.level else state).label,
        level=held.level,
        fault="vibration" if (part.kind, held.fault) == ("shaft", "unknown") else held.fault,
        line_order=held.line_order,
        since_ms=held.since_ms,
        index=held.index,
        trend=held.trend,
        advice=advice_for([held], state),
    )
