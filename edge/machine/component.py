"""A part of the machine that has a verdict of its own."""

from dataclasses import dataclass, field
from typing import Literal

from edge.machine.shafts import Shaft

ONLY_BEARING = "bearing"  # the name of one that the machine file gives none


@dataclass(frozen=True)
class Component:
    name: str
    kind: Literal["bearing", "shaft"]
    signals: tuple[str, ...]  # those that can show its faults
    fault_orders: dict[str, float] = field(default_factory=dict)  # in motor turns, if known
    shaft: Shaft | None = None  # the one that it is, or turns with, unless that is the motor's
    train: tuple[Shaft, ...] = ()  # all that the motor drives
    zone_tops_mm_s: tuple[float, float, float] | None = None  # of ISO zones A, B and C
    margin_factor: float = 1  # by the machine file's `sensitivity`

    @property
    def ratio(self) -> float:
        return self.shaft.ratio if self.shaft else 1

    @property
    def is_motor(self) -> bool:
        return self.kind == "shaft" and self.shaft is None
