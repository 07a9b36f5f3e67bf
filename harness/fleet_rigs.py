"""Simulated fleets: motors that differ in bearing, speed, rate, unit, level and sensors."""

from dataclasses import dataclass, replace

from edge.machine import Machine
from harness import rig
from trainer.simulator import Defect, Operation, Rig, simulate


@dataclass(frozen=True)
class Motor:
    name: str
    bearing: str
    rate_hz: int
    unit: str
    sensors: int
    supply_hz: int
    level: float
    window_s: float = 0.5

    @property
    def machine(self):
        signal = {"kind": "vibration", "unit": self.unit, "sample_rate_hz": self.rate_hz}
        return Machine(
            name=self.name,
            bearing={"model": self.bearing},
            window_s=self.window_s,
            signals=[signal | {"name": f"acc_{n}"} for n in range(self.sensors)],
        )

    def record(self, seconds, seed=0, operation=None, **hardware):
        number = sum(self.name.encode())
        own = Rig(number, motor=number, level=self.level, sensor_bandwidth_hz=self.rate_hz)
        operation = operation or Operation(self.supply_hz)
        return simulate(
            self.machine, replace(own, **hardware), operation, seconds=seconds, seed=seed
        )

    def add(self, manifest, seconds, part=None, size_mm=3, seed=0, **hardware):
        """One more row of the manifest. Its machine file is written beside that."""
        file = f"{self.name}.yaml"
        rig.write_yaml(manifest.with_name(file), self.machine.model_dump(mode="json"))
        window = self.record(
            seconds, seed, defects=(Defect(part, size_mm),) if part else (), **hardware
        )
        rig.add_recording(manifest, self.machine, window, condition=part or "healthy", machine=file)


MOTORS = (
    Motor("fan", "6205", 8000, "g", 1, 50, 1),
    Motor("pump&co", "6309", 6000, "m/s2", 2, 40, 3),
    Motor("mill", "6206", 10_000, "raw", 1, 30, 0.5, window_s=1),
)
STRANGER = Motor("blower", "6208", 9000, "g", 2, 45, 2)
