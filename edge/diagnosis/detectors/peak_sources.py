"""What could make a family of peaks at each order: a bearing's part, a shaft or the supply."""

import math
from functools import cache, cached_property, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.diagnosis.measure.indicators import COMBS
from edge.diagnosis.measure.measurement import Measurement
from edge.features.combs import fits_speed
from edge.features.frequencies import MAINS_HZ, SPEED_ERROR
from edge.features.orders import FAMILY_ORDERS, ORDERS, STEP, place_of, widened
from edge.machine.component import Component, Shaft
from edge.window import FloatArray

Mask = NDArray[np.bool_]

LOWEST_ORDER = 1.4  # belts and shafts dominate below it, where no race's or ball's order lies
SLIP = 0.0275  # real peaks lie up to 2.5 % from theory
LOCKED = 0.004  # with a quarter of a spectral line, how well a family's order is known
MOST_SLIP = 0.05  # of a motor's shaft against its field
SIBLING_DB = 3  # how much weaker another source's first peak may be than its harmonic
BELT_HARMONICS = range(2, 7)  # no more: an outer race is the seventh of its cage, or a higher one
RACES = ("outer_race", "inner_race")
NOWHERE = np.zeros(len(FAMILY_ORDERS), dtype=bool)


def _nearest_multiples(order: float) -> tuple[FloatArray, FloatArray, NDArray[np.intp]]:
    """For each of FAMILY_ORDERS: which multiple of this it is nearest, how far off that lies, and
    the place of the order that it is that multiple of."""
    multiples = np.maximum(np.rint(FAMILY_ORDERS / order), 1)
    first = np.maximum(place_of(FAMILY_ORDERS / multiples), 0)
    return multiples, np.abs(FAMILY_ORDERS - multiples * order), first


WHOLE, OFF_WHOLE, FIRST_OF_WHOLE = _nearest_multiples(1)
OFF_STEP = np.where(FAMILY_ORDERS < 2.75, _nearest_multiples(0.5)[1], OFF_WHOLE)


class _Harmonics(NamedTuple):
    """The orders that lie on a harmonic of some source, and where each one's first would lie."""

    is_near: Mask
    first: NDArray[np.intp]

    def shown_by(self, peaks_db: FloatArray, least_db: FloatArray) -> Mask:
        near, found = np.flatnonzero(self.is_near), np.zeros(least_db.shape, dtype=bool)
        found[..., near] = peaks_db.take(self.first[near], axis=-1) >= least_db.take(near, axis=-1)
        return found


def _are_belts(peaks_db: FloatArray) -> Mask:
    """A belt runs round more slowly than the motor, and no machine file gives its length. Its first
    peak could lie anywhere by chance, so one more must show, with half the decibels."""
    found = np.zeros(peaks_db[..., : len(FAMILY_ORDERS)].shape, dtype=bool)
    first_db = peaks_db[..., _belt_places(1)] + SIBLING_DB
    by_second, by_third = (np.minimum(first_db, 2 * peaks_db[..., _belt_places(k)]) for k in (2, 3))
    for harmonic in BELT_HARMONICS:
        own = _belt_places(harmonic)
        found[..., own] |= peaks_db[..., own] <= (by_third if harmonic == 2 else by_second)
    return found


@cache
def _belt_places(harmonic: int) -> slice:
    """Of this harmonic for every belt."""
    shift = int(place_of(ORDERS[0] * harmonic))
    return slice(shift, shift + int(np.searchsorted(ORDERS, 1)))


class PeakSources:
    """Each mask has an entry for each of FAMILY_ORDERS."""

    def __init__(self, latest: Measurement, bearing: Component) -> None:
        self._latest, self._train = latest, bearing.train
        shaft = bearing.shaft
        self.ratio, self._orders = bearing.as_measured(latest.ratios)
        self._estimate = bearing.estimate
        self._belt_slip = self._slip_of(shaft) if shaft else 0
        self._blur = 0.25 / (latest.shaft_hz * latest.duration_s)
        self._speed_error = 0 if latest.is_shaft_measured else SPEED_ERROR

    @cached_property
    def parts(self) -> dict[str, Mask]:
        """Where each part's family may lie."""
        candidates, error = [self._orders], 0.0
        if self._estimate:
            error, own = self._estimate.race_error, self._estimate.candidate_orders
            candidates = [{fault: self.ratio * o for fault, o in each.items()} for each in own]
        reach = math.hypot(SLIP, self._speed_error, self._belt_slip, error)
        parts: dict[str, Mask] = {}
        for fault, order in (pair for each in candidates for pair in each.items()):
            if order > 16 * self._blur:  # it gives four impacts in a window
                is_near = np.abs(FAMILY_ORDERS - order) <= reach * order + self._blur
                parts[fault] = parts.get(fault, NOWHERE) | is_near
        return parts

    def rivals(self, fault: str, place: int) -> list[str]:
        """The other parts that may lie at this place."""
        return [other for other, mask in self.parts.items() if other != fault and mask[place]]

    @property
    def is_estimated(self) -> bool:
        return self._estimate is not None

    @property
    def is_speed_sure(self) -> bool:
        """The shaft's own peak bears it out, or its harmonics fit as well as any others."""
        if not self._speed_error or COMBS not in self._latest.indicators:
            return True
        return fits_speed(self._latest.indicators[COMBS])

    def fits_closely(self, fault: str, order: float) -> bool:
        if self._estimate:
            return False
        reach = math.hypot(SLIP / 2, self._belt_slip)
        return abs(order - self._orders[fault]) <= reach * order + self._blur

    @cached_property
    def races(self) -> Mask:
        return self._any_of(*RACES)

    @property
    def magnetic(self) -> Mask:
        """Where twice the supply frequency lies, for any number of poles, if it is not measured.
        A race may lie there too, so this holds where the geometry has none, or none could."""
        poles = 2 * np.rint(FAMILY_ORDERS / 2.05)
        slips = FAMILY_ORDERS / np.maximum(poles, 2) - 1
        is_near = (slips > -self._speed_error) & (slips < MOST_SLIP + self._speed_error)
        is_free = ~self.races if self._orders else poles <= 2
        return np.asarray(is_near & is_free & (poles <= 8) & (not self._latest.supply_hz))

    def sort(self, new_db: FloatArray) -> tuple[Mask, Mask]:
        """Of a family at each order in these spectra: whether only a bearing explains it, and
        whether it may be a bearing's or not."""
        peaks_db = widened(new_db, 2)
        # Another source's harmonic comes with that source's first peak, about as strong.
        least_db = peaks_db[..., : len(FAMILY_ORDERS)] - SIBLING_DB
        is_shafts = self._of_motor.shown_by(peaks_db, least_db)
        is_supplys = is_driven = may_be_driven = NOWHERE
        for mains in self._of_mains:
            is_supplys = is_supplys | mains.shown_by(peaks_db, least_db)
        for harmonics, is_sure, is_pass in self._of_further_shafts:
            is_its = is_pass | harmonics.shown_by(peaks_db, least_db)
            is_driven, may_be_driven = is_driven | (is_its & is_sure), may_be_driven | is_its
        bearings = self._sought & ~(is_shafts | self._is_locked | is_supplys | may_be_driven)
        # The cage runs as slowly as a belt, so its harmonics may fall on any part's order.
        bearings &= ~_are_belts(peaks_db) | self._any_of(*self.parts)

        # A misstated speed may put a race on a whole order, though none lies as low as the second.
        is_vague = (WHOLE > 2) if self._speed_error else NOWHERE
        unclear = (is_supplys & self.races) | (~is_supplys & is_vague)
        unclear = (is_driven & self.races & is_vague) | (~is_driven & unclear)
        unclear = (is_shafts & self._locked_races) | (~is_shafts & unclear)
        return bearings, self._sought & ~bearings & unclear

    @cached_property
    def _sought(self) -> Mask:
        return (LOWEST_ORDER * self.ratio <= FAMILY_ORDERS) | self._any_of("cage")

    @cached_property
    def _precision(self) -> FloatArray:
        return LOCKED * FAMILY_ORDERS + self._blur

    @cached_property
    def _of_motor(self) -> _Harmonics:
        """Gears and couplings give every harmonic of the shaft."""
        return _Harmonics(self._precision + self._speed_error * WHOLE >= OFF_WHOLE, FIRST_OF_WHOLE)

    @cached_property
    def _is_locked(self) -> Mask:
        """Vanes and teeth give whole orders, and loose or rubbing parts give the lowest halves.
        A race gives one of those only if its geometry says so."""
        races = self.races if self._speed_error and self._orders else self._locked_races
        return (self._precision >= OFF_STEP) & ~races

    @cached_property
    def _of_mains(self) -> list[_Harmonics]:
        """Magnetic forces beat at twice the supply frequency. A measured one is already blanked."""
        found, reach = [], (STEP - 1) * FAMILY_ORDERS + self._blur / 2
        for mains_hz in () if self._latest.supply_hz else MAINS_HZ:
            _, off, first = _nearest_multiples(2 * mains_hz / self._latest.shaft_hz)
            found.append(_Harmonics(off <= reach, first))
        return found

    @cached_property
    def _of_further_shafts(self) -> list[tuple[_Harmonics, Mask, Mask]]:
        """Each one's harmonics; those that need no error in the speed; those of vanes or teeth."""
        found = []
        for shaft in self._train:
            turns, off, first = _nearest_multiples(self._latest.ratios.get(shaft.name, shaft.ratio))
            off -= self._precision + self._slip_of(shaft) * FAMILY_ORDERS
            is_near = off <= self._speed_error * FAMILY_ORDERS
            is_pass = reduce(or_, (turns % count == 0 for count in shaft.passes), NOWHERE)
            found.append((_Harmonics(is_near, first), off <= 0, is_near & is_pass))
        return found

    def _slip_of(self, shaft: Shaft) -> float:
        return 0 if shaft.name in self._latest.ratios else shaft.slip

    def _any_of(self, *faults: str) -> Mask:
        return reduce(or_, (self.parts[fault] for fault in faults if fault in self.parts), NOWHERE)

    @cached_property
    def _locked_races(self) -> Mask:
        locked = (
            fault
            for fault, order in self._orders.items()
            if fault in RACES and abs(order - round(order)) <= LOCKED * order + self._blur
        )
        return self._any_of(*locked)
