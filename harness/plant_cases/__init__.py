"""What a plant does to a monitor. Each case takes the data folder and a variation, and gives
whether the result is right, and that result in words. The first variation is the quick one."""

from harness.plant_cases import answers, disturbances, duty, lives, machine, sensors, speeds
from harness.plant_cases.common import CASES, case, count

__all__ = [
    "CASES",
    "answers",
    "case",
    "count",
    "disturbances",
    "duty",
    "lives",
    "machine",
    "sensors",
    "speeds",
]
