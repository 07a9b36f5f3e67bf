"""A part of the machine that has a verdict of its own."""

from dataclasses import dataclass
from typing import Literal

MOTOR_SHAFT = "motor"


@dataclass(frozen=True)
class Component:
    name: str  # empty for a machine's only bearing, if the machine file gives it none
    kind: Literal["bearing", "shaft"]
    signals: tuple[str, ...]  # those that can show its faults
    fault_orders: dict[str, float]  # in turns of the motor's shaft; empty if not known

    def is_bearing(self, name: str) -> bool:
        return (self.kind, self.name) == ("bearing", name)

    @property
    def is_motor(self) -> bool:
        return (self.kind, self.name) == ("shaft", MOTOR_SHAFT)
