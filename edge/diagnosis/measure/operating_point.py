"""How the machine is being run."""

import math
from dataclasses import dataclass

# One step: what a baseline's band serves, to each side.
SPEED_STEP = 1.1  # about 1 dB of bearing noise
LOAD_STEP_DB = 2.0  # a quarter more current


@dataclass(frozen=True)
class OperatingPoint:
    rpm: float  # as stated: it is steadier than a measured speed
    load_db: float | None  # the stator current's level, if that is measured

    def steps_from(self, other: "OperatingPoint") -> float:
        load = abs((self.load_db or 0) - (other.load_db or 0)) / LOAD_STEP_DB
        return max(speed_steps(self.rpm, other.rpm), load)

    def is_near(self, other: "OperatingPoint") -> bool:
        return self.steps_from(other) <= 1 + 1e-9


def speed_steps(rpm: float, other_rpm: float) -> float:
    return abs(math.log(rpm / other_rpm, SPEED_STEP))
