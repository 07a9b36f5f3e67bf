"""A simulated test rig: a two-pole motor on an inverter, belt-driving an alternator."""

from trainer.simulator.measurement import simulate
from trainer.simulator.motion import RATED_HZ, RATED_RPM
from trainer.simulator.rig import Defect, Operation, Part, Rig, Technology, papers_machine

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
