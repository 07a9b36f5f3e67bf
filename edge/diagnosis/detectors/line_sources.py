"""What could make a family of lines at each order: a bearing's part, a shaft or the supply."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edge.diagnosis.measurement import Measurement
from edge.features.families import FAMILY_ORDERS, widened
from edge.features.frequencies import MAINS_HZ, SPEED_ERROR
from edge.features.orders import STEP, place_of
from edge.machine.component import Component
from edge.machine.shafts import Shaft
from edge.window import FloatArray

Mask = NDArray[np.bool_]

LOWEST_ORDER = 1.4  # belts and the shaft itself rule below it, and no race or ball strikes there
SLIP = 0.0275  # real lines lie up to 2.5 % from theory
LOCKED = 0.004  # with a quarter of a spectral line, how well a family's order is known
SIBLING_DB = 3
RACES = ("outer_race", "inner_race")

_WHOLE = np.maximum(np.rint(FAMILY_ORDERS), 1)
# Loose and rubbing parts strike at every other turn, which shows at the lowest half orders.
_SHAFT_ORDERS = np.where(FAMILY_ORDERS < 2.75, np.rint(2 * FAMILY_ORDERS) / 2, _WHOLE)
_FIRST_HARMONIC = place_of(FAMILY_ORDERS / _WHOLE)


class LineSources:
    """Each mask has an entry for each of FAMILY_ORDERS."""

    def __init__(self, latest: Measurement, bearing: Component) -> None:
        self._latest, self._train = latest, bearing.train
        shaft = bearing.shaft
        self.ratio = self._ratio_of(shaft) if shaft else 1.0  # of the bearing's own shaft
        self._orders = {f: o * self.ratio / bearing.ratio for f, o in bearing.fault_orders.items()}
        self._belt_slip = self._slip_of(shaft) if shaft else 0
        self._blur = 0.25 / (latest.shaft_hz * latest.duration_s)
        self._precision = LOCKED * FAMILY_ORDERS + self._blur
        self._speed_error = 0 if latest.is_shaft_measured else SPEED_ERROR

    @cached_property
    def parts(self) -> dict[str, Mask]:
        """Where each part's family may lie."""
        reach = math.hypot(SLIP, self._speed_error, self._belt_slip)
        return {
            fault: np.abs(FAMILY_ORDERS - order) <= reach * order + self._blur
            for fault, order in self._orders.items()
            if order > 16 * self._blur  # it strikes four times in a window
        }

    @cached_property
    def races(self) -> Mask:
        return self._any_of(*RACES)

    def sort(self, new_db: FloatArray) -> tuple[Mask, Mask]:
        """Those that only a bearing explains, and those that may be a bearing's or not."""
        lines_db = widened(new_db[..., : len(FAMILY_ORDERS)], 2)
        off_whole = np.abs(FAMILY_ORDERS - _WHOLE)
        # Gears and couplings give every harmonic of the shaft, and the first is as strong as any.
        is_shafts = (off_whole <= self._precision + self._speed_error * _WHOLE) & (
            lines_db[..., _FIRST_HARMONIC] >= lines_db - SIBLING_DB
        )
        is_locked = np.abs(FAMILY_ORDERS - _SHAFT_ORDERS) <= self._precision
        # Vanes and teeth strike at whole orders; a race does so only if its geometry says so.
        locked_races = self._any_of(*self._locked_races())
        excused = self.races if self._speed_error else locked_races
        is_mains, mains_first = self._mains()
        is_supplys = is_mains & (lines_db[..., mains_first] >= lines_db - SIBLING_DB)
        sought = (LOWEST_ORDER * self.ratio <= FAMILY_ORDERS) | self._any_of("cage")
        is_driven, may_be_driven = self._driven(lines_db)
        bearings = sought & ~is_shafts & ~is_supplys & ~may_be_driven & (~is_locked | excused)
        unclear = np.where(is_supplys, self.races, bool(self._speed_error))
        unclear = np.where(is_driven, self.races & bool(self._speed_error), unclear)
        return bearings, sought & ~bearings & np.where(is_shafts, locked_races, unclear)

    def _driven(self, lines_db: FloatArray) -> tuple[Mask, Mask]:
        """The lines of the drive train: where they lie, and where if the speed is misstated."""
        exact = wide = np.zeros(len(FAMILY_ORDERS), dtype=bool)
        for shaft in self._train:
            ratio, slip = self._ratio_of(shaft), self._slip_of(shaft)
            turns = np.maximum(np.rint(FAMILY_ORDERS / ratio), 1)
            first = place_of(FAMILY_ORDERS / turns).clip(0, len(FAMILY_ORDERS) - 1)
            # Its own harmonics are told as the motor's are; vanes and teeth by their count alone.
            is_known = lines_db[..., first] >= lines_db - SIBLING_DB
            for count in shaft.passes:
                is_known = is_known | (turns % count == 0)
            off = np.abs(FAMILY_ORDERS - turns * ratio) - self._precision - slip * FAMILY_ORDERS
            exact = exact | (is_known & (off <= 0))
            wide = wide | (is_known & (off <= self._speed_error * FAMILY_ORDERS))
        return exact, wide

    def _ratio_of(self, shaft: Shaft) -> float:
        return self._latest.ratios.get(shaft.name, shaft.ratio)

    def _slip_of(self, shaft: Shaft) -> float:
        return 0 if shaft.name in self._latest.ratios else shaft.slip

    def _any_of(self, *faults: str) -> Mask:
        masks = [self.parts[fault] for fault in faults if fault in self.parts]
        return np.asarray(np.any([np.zeros(len(FAMILY_ORDERS), dtype=bool), *masks], axis=0))

    def _locked_races(self) -> list[str]:
        return [
            fault
            for fault, order in self._orders.items()
            if fault in RACES and abs(order - round(order)) <= LOCKED * order + self._blur
        ]

    def _mains(self) -> tuple[Mask, NDArray[np.intp]]:
        """Magnetic forces beat at twice the supply frequency. A measured one is already blanked."""
        is_mains = np.zeros(len(FAMILY_ORDERS), dtype=bool)
        first = np.zeros(len(FAMILY_ORDERS), dtype=np.intp)
        for mains_hz in () if self._latest.supply_hz else MAINS_HZ:
            order = 2 * mains_hz / self._latest.shaft_hz
            multiple = np.maximum(np.rint(FAMILY_ORDERS / order), 1)
            is_near = (
                np.abs(FAMILY_ORDERS - multiple * order)
                <= (STEP - 1) * FAMILY_ORDERS + self._blur / 2
            )
            is_mains |= is_near
            first[is_near] = place_of(FAMILY_ORDERS[is_near] / multiple[is_near])
        return is_mains, first.clip(0, len(FAMILY_ORDERS) - 1)
