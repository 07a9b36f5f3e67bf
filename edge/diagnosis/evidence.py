"""What a detector is, and what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edge.diagnosis.baseline import Reference
from edge.diagnosis.measurement import Measurement
from edge.machine.component import Component


@dataclass(frozen=True)
class Evidence:
    """One sign, however weak. It counts from a score of 1 up."""

    component: Component
    kind: str  # what was looked for, by which the rules know it
    level_db: float  # over the baseline
    score: float  # the share of its margin that it reaches
    text: str  # a clause for `reason`
    fault: str | None = None  # the part that it names
    key: str | None = None  # the key of the message that takes `level_db`
    signal: str | None = None
    margin_db: float = 1
    support: float = 1  # by which other evidence has multiplied its score

    def is_of_bearing(self, name: str) -> bool:
        return (self.component.kind, self.component.name) == ("bearing", name)

    @property
    def has_own_weight(self) -> bool:
        return self.score >= self.support


Detector = Callable[[Sequence[Measurement], Reference | None, Component], list[Evidence]]
"""From the recent measurements, newest last, and the baseline at their speed and load."""
