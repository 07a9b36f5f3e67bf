"""Which bearing: one's damage carries through the frame to the others' sensors."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.diagnosis.baseline.reference import REFINING_DB
from edge.diagnosis.detectors.findings import Evidence
from edge.features.frequencies import WANDER
from edge.machine.component import Component


@dataclass(frozen=True)
class _Suspect:
    bearing: Component
    lines: Evidence | None  # its clearest family
    strength_db: float  # how much its sensors feel it

    @property
    def is_named(self) -> bool:
        return self.lines is not None and self.lines.fault is not None


def attribute(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Signs that another bearing explains become doubts. Where nothing decides, all keep theirs."""
    shown = [each for each in evidence if each.shows_damage and each.component.kind == "bearing"]
    bearings = {each.component.name: each.component for each in shown}
    suspects = [_suspect(bearing, evidence) for bearing in bearings.values()]
    causes = {
        one.bearing.name: other.bearing.name
        for one in suspects
        for other in suspects
        if _explains(other, one)
    }
    return [
        each.as_doubt(f"that carries over from {cause}, so judge this bearing after the repair")
        if (cause := causes.get(each.component.name)) and not each.is_doubt
        else each
        for each in evidence
    ]


def is_same_family(order: float, other: float, ratio: float = 1) -> bool:
    """The same lines, or a harmonic or sideband of the other, whose shaft has this ratio."""
    relatives = [k * other + side * ratio for k in (1, 2) for side in range(-2, 3)]
    return any(abs(each - order) <= WANDER * order for each in relatives)


def _suspect(bearing: Component, evidence: Sequence[Evidence]) -> _Suspect:
    own = [each for each in evidence if each.component is bearing and not each.is_doubt]
    lines = next((each for each in own if each.order and (each.fault or each.counts)), None)
    rise_db = max((each.level_db for each in own if each.kind == "broadband"), default=0)
    return _Suspect(bearing, lines, rise_db + (lines.size_db if lines else 0))


def _explains(cause: _Suspect, effect: _Suspect) -> bool:
    own, others = (each.lines and each.lines.order for each in (effect, cause))
    if own and not (others and is_same_family(own, others, cause.bearing.ratio)):
        return False  # lines of its own
    # Orders tell unlike bearings apart, but cannot speak against one whose orders are not known.
    if cause.is_named and not effect.is_named and (effect.bearing.fault_orders or not own):
        return True
    if effect.is_named and not cause.is_named and cause.bearing.fault_orders:
        return False
    return cause.strength_db >= effect.strength_db + REFINING_DB
