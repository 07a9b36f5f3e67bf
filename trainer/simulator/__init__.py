"""A simulated test rig: a two-pole motor on an inverter, belt-driving an alternator."""

from trainer.simulator.motion import RATED_HZ, RATED_RPM
from trainer.simulator.rig import Defect, Operation, Part, Rig, Technology, papers_machine
from trainer.simulator.sensors import simulate

__all__ = [
    "RATED_HZ",
    "RATED_RPM",
    "Defect",
    "Operation",
    "Part",
    "Rig",
    "Technology",
    "papers_machine",
    "simulate",
]
