"""How the machine is being run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OperatingPoint:
    rpm: float  # as stated: it is steadier than a measured speed
    load_db: float | None  # the stator current's level, if that is measured

    def is_near(self, other: "OperatingPoint", speed_fraction: float, load_db: float = 2) -> bool:
        return (
            abs(self.rpm / other.rpm - 1) <= speed_fraction + 1e-9
            and abs((self.load_db or 0) - (other.load_db or 0)) <= load_db
        )
