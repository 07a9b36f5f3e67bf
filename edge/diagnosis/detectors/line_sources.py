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
Places = tuple[NDArray[np.intp], ...]

LOWEST_ORDER = 1.4  # belts and the shaft itself rule below it, and no race or ball strikes there
SLIP = 0.0275  # real lines lie up to 2.5 % from theory
LOCKED = 0.004  # with a quarter of a spectral line, how well a family's order is known
SIBLING_DB = 3
RACES = ("outer_race", "inner_race")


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

    def sort(self, new_db: FloatArray, at: Places) -> tuple[Mask, Mask]:
        """Of the families at these places in `new_db`: those that only a bearing explains, and
        those that may be a bearing's or not."""
        *rows, places = at
        orders, precision, races = (
            FAMILY_ORDERS[places],
            self._precision[places],
            self.races[places],
        )
        lines_db = widened(new_db, 2)

        def has_line_at(first_orders: FloatArray) -> Mask:
            """About as strong as the family's own first."""
            first = place_of(first_orders).clip(0, len(FAMILY_ORDERS) - 1)
            return np.asarray(lines_db[*rows, first] >= lines_db[at] - SIBLING_DB)

        whole = np.maximum(np.rint(orders), 1)
        # Gears and couplings give every harmonic of the shaft, and the first is as strong as any.
        is_near_whole = np.abs(orders - whole) <= precision + self._speed_error * whole
        is_shafts = is_near_whole & has_line_at(orders / whole)
        # Vanes and teeth strike at whole orders, and loose or rubbing parts at the lowest halves.
        # A race does so only if its geometry says so.
        steps = np.where(orders < 2.75, np.rint(2 * orders) / 2, whole)
        locked_races = self._any_of(*self._locked_races())[places]
        is_locked = (np.abs(orders - steps) <= precision) & ~(
            races if self._speed_error else locked_races
        )

        # Magnetic forces beat at twice the supply frequency. A measured one is already blanked.
        is_supplys = np.zeros(len(orders), dtype=bool)
        for mains_hz in () if self._latest.supply_hz else MAINS_HZ:
            order = 2 * mains_hz / self._latest.shaft_hz
            multiple = np.maximum(np.rint(orders / order), 1)
            is_near = np.abs(orders - multiple * order) <= (STEP - 1) * orders + self._blur / 2
            is_supplys |= is_near & has_line_at(orders / multiple)

        # A further shaft's harmonics are told as the motor's are; vanes and teeth by their count.
        is_driven, may_be_driven = np.zeros((2, len(orders)), dtype=bool)
        for shaft in self._train:
            turns = np.maximum(np.rint(orders / self._ratio_of(shaft)), 1)
            is_known = has_line_at(orders / turns)
            for count in shaft.passes:
                is_known |= turns % count == 0
            off = (
                np.abs(orders - turns * self._ratio_of(shaft))
                - precision
                - self._slip_of(shaft) * orders
            )
            is_driven |= is_known & (off <= 0)
            may_be_driven |= is_known & (off <= self._speed_error * orders)

        sought = (orders >= LOWEST_ORDER * self.ratio) | self._any_of("cage")[places]
        bearings = sought & ~(is_shafts | is_locked | is_supplys | may_be_driven)
        # A misstated speed may put a race on a whole order, though none lies as low as the second.
        is_vague = (whole > 2) & bool(self._speed_error)
        unclear = np.select(
            [is_shafts, is_driven, is_supplys], [locked_races, races & is_vague, races], is_vague
        )
        return bearings, sought & ~bearings & unclear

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
