"""What a detector is, and what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.measure.measurement import Measurement
from edge.machine.component import Component

FLEET = "fleet model"  # a kind of evidence: it may name a part, but holds no state


@dataclass(frozen=True)
class Evidence:
    """One sign, however weak."""

    component: Component
    kind: str  # what was looked for, by which the rules know it
    level_db: float
    share: float  # of its margin at normal sensitivity
    text: str  # a clause for `reason`
    fault: str | None = None  # the part that it names
    key: str | None = None  # the key of the message that takes `level_db`
    signal: str | None = None
    order: float | None = None  # of its harmonic family
    size_db: float = 0  # how much damage it stands for, which sets the severity level
    is_absolute: bool = False  # it does not rest on the baseline, so learning cannot hide it
    is_doubt: bool = False  # it shows no damage, but health cannot be vouched for beside it

    @property
    def score(self) -> float:
        """The share of its margin that it reaches. It counts from 1 up."""
        return self.share / (1 if self.kind == "zone" else self.component.margin_factor)

    def naming(self, fault: str) -> "Evidence":
        return replace(self, fault=fault) if self.counts else self

    @property
    def counts(self) -> bool:
        return self.score >= 1

    @property
    def shows_damage(self) -> bool:
        return self.counts and not self.is_doubt

    def as_doubt(self, what_settles_it: str) -> "Evidence":
        return replace(self, is_doubt=True, text=f"{self.text}; {what_settles_it}")


def size_db(evidence: Sequence[Evidence]) -> float:
    """A bearing's rise and lines together."""
    kinds = [[e.size_db for e in evidence if e.kind == kind] for kind in ("broadband", "lines")]
    return sum(max(sizes_db, default=0) for sizes_db in kinds)


Detector = Callable[[Sequence[Measurement], Reference | None, Component], list[Evidence]]
"""From the recent measurements, newest last, and the baseline at their speed and load."""
