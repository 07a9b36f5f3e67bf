"""The states and faults that a verdict can give, with their codes."""

from collections.abc import Sequence
from enum import IntEnum


class State(IntEnum):
    HEALTHY = 0
    WARNING = 1
    ALARM = 2
    LEARNING = 10
    STOPPED = 11
    SENSOR_FAULT = 12
    TRANSIENT = 13
    NO_SPEED = 14
    UNSURE = 15

    @property
    def label(self) -> str:
        return self.name.lower()


FAULT_CODES = {"none": 0, "outer_race": 1, "inner_race": 2, "ball": 3, "cage": 4, "unknown": 9}
FIRST_USER_FAULT_CODE = 100
MACHINE_FAULT_CODES = {
    "none": 0,
    "imbalance": 1,
    "misalignment": 2,
    "looseness": 3,
    "rotor_bars": 4,
    "current_unbalance": 5,
    "vibration": 9,
}


def fault_codes(classes: Sequence[str]) -> dict[str, int]:
    """With those of a model's classes that are the user's own."""
    own = [name for name in classes if name not in FAULT_CODES]
    return FAULT_CODES | {name: code for code, name in enumerate(own, FIRST_USER_FAULT_CODE)}
