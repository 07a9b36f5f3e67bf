"""The states and faults that a verdict can give, with their codes."""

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

    @property
    def label(self) -> str:
        return self.name.lower()


FAULT_CODES = {"none": 0, "outer_race": 1, "inner_race": 2, "ball": 3, "cage": 4, "unknown": 9}
FIRST_USER_FAULT_CODE = 100
