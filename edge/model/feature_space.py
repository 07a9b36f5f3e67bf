"""What a model's networks are given. The trainer and the agent both get it from here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import ClassVar

from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.measure.measurement import Measurement
from edge.errors import InputError
from edge.features.domains import FEATURE_NAMES, Block, feature_blocks, feature_vector
from edge.features.signal import Signal
from edge.machine import Machine
from edge.model.fleet_features import WIDTHS, fleet_features, judged_bearings
from edge.window import FloatArray

WHOLE_MACHINE = ""  # in place of a bearing's name
Rows = dict[str, FloatArray]  # by bearing, a row of features for each answer that is averaged
Against = Callable[[], tuple[Measurement, Baseline]]
"""Gives the window's measurement and its machine's baseline, which only some features need."""


@dataclass(frozen=True)
class FeatureSpace(ABC):
    domains: tuple[str, ...]
    is_portable: ClassVar[bool]  # it means the same on any machine, so its model holds none
    scored_unit: ClassVar[str]  # what its answers are judged by: `windows` or `recordings`

    @abstractmethod
    def blocks(self, machine: Machine) -> list[Block]: ...

    @abstractmethod
    def rows(
        self, signals: dict[str, Signal], rpm: float, machine: Machine, against: Against
    ) -> Rows: ...

    @abstractmethod
    def check_fits(self, machine: Machine, trained_on: Machine) -> None:
        """Raises InputError."""


class MachineSpace(FeatureSpace):
    """All signals side by side, in their own units and at the stated speed."""

    is_portable, scored_unit = False, "windows"

    def blocks(self, machine: Machine) -> list[Block]:
        return feature_blocks(machine, self.domains)

    def rows(
        self, signals: dict[str, Signal], rpm: float, machine: Machine, against: Against
    ) -> Rows:
        return {WHOLE_MACHINE: feature_vector(signals, rpm, machine, self.domains)[None]}

    def check_fits(self, machine: Machine, trained_on: Machine) -> None:
        if not machine.layout.fits(trained_on.layout):
            raise InputError(
                f"the model was trained on {trained_on.layout}, but machine {machine.name} "
                f"has {machine.layout}. Make the machine file agree, or train again with it."
            )


class FleetSpace(FeatureSpace):
    """One sensor at a time, against its machine's baseline and at its bearing's orders."""

    is_portable, scored_unit = True, "recordings"

    def blocks(self, machine: Machine) -> list[Block]:
        widths = [WIDTHS.get(domain) or len(FEATURE_NAMES[domain]) for domain in self.domains]
        spans = pairwise(accumulate(widths, initial=0))
        return [Block("vibration", d, *span) for d, span in zip(self.domains, spans, strict=True)]

    def rows(
        self, signals: dict[str, Signal], rpm: float, machine: Machine, against: Against
    ) -> Rows:
        return fleet_features(signals, *against(), machine, self.blocks(machine))

    def check_fits(self, machine: Machine, trained_on: Machine) -> None:
        if not judged_bearings(machine):
            raise InputError(
                "a fleet model needs a bearing with a vibration signal and known orders, and "
                f"machine {machine.name} has none. Give its `model`, `geometry` or `orders`."
            )
