"""CheckResult each fault's comb of harmonics in the order spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edge.diagnosis.baseline import Reference
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement
from edge.features.floor import decibels
from edge.features.orders import ORDERS, STEP, place_of
from edge.machine.component import Component
from edge.window import FloatArray

HARMONICS = np.array([1.0, 2.0, 3.0, 4.0])
WEIGHTS = {"vibration": (4, 3, 2, 1), "current": (4, 3, 0, 0)}  # a rotor's inertia smooths blows
SLIP = 0.0275  # real lines lie up to 2.5 % from theory
MOST_SLIP = 0.06  # with what a short window adds
SHARED = 0.01  # lines of two faults that are this close support neither
BASELINE_REACH = 4  # steps of the grid: a healthy machine's own lines wander by 1 %
NEARBY = STEP ** np.arange(-2.0, 3.0)
LINE_DB = 3.0
LEAST_CONTRAST_DB = 1.0  # with less, a comb is part of the shaft's, or of another fault's
FIRM_DB = 4.5
WEAK_DB = 1.0  # these count only when they persist
UNLEARNED_DB = 18.0  # over the floor, with no baseline to compare
NAMING_DB = 10.0  # excess and contrast together
CAGE_FACTOR = 2  # damaged balls and races shake the cage too
LEAST_STRIKES = 4  # in one window
RESOLVING_TURNS = 8
LOCKED = 0.003  # a comb this close to a shaft harmonic turns with the shaft


@dataclass(frozen=True)
class HarmonicFamily:
    """The best fit to one fault of one bearing."""

    bearing: str | None
    fault: str
    signal: str
    order: float
    slip_percent: float = 0  # from theory; 0 unless the shaft's speed was measured
    excess_db: float = 0  # its harmonics over the baseline, weighted towards the first
    usual_db: float = 0  # what the baseline has there, over the floor
    contrast_db: float = 0  # over the lines one shaft order to each side
    harmonics: int = 0
    has_sidebands: bool = False
    is_distinct: bool = False  # the window is long enough to tell it from a shaft harmonic

    @property
    def clarity_db(self) -> float:
        """The further a comb lies from theory, the likelier it is to be something else."""
        return self.excess_db + self.contrast_db - self.slip_percent**2


def detect(
    recent: Sequence[Measurement],
    reference: Reference | None,
    bearing: Component,
    naming_db: float = NAMING_DB,
    windows: int = 0,
) -> list[Evidence]:
    spectra = np.mean([each.spectra["modulation"] for each in recent], axis=0)
    usual = reference.spectra["modulation"] if reference else np.ones_like(spectra)
    levels_db = decibels(np.maximum(spectra, 1))
    search = _Search(
        levels_db, decibels(np.maximum(_widened(usual, BASELINE_REACH), 1)), recent[-1]
    )
    orders = bearing.fault_orders
    every = [comb for fault in orders if (comb := search.best(bearing.name, fault, orders))]
    every.sort(key=lambda comb: -comb.excess_db)
    combs = [comb for comb in every if comb.contrast_db >= LEAST_CONTRAST_DB]

    firm_db = weak_db = UNLEARNED_DB
    if reference:
        chance_db = 2 / (windows or len(recent)) ** 0.5 + 1 / reference.windows**0.5
        firm_db = FIRM_DB + chance_db + 5 * reference.away
        weak_db = firm_db - (1 - reference.youth) * (FIRM_DB - WEAK_DB)
    named = _named([c for c in combs if _is_clear(c, naming_db, min(weak_db, firm_db - 2))])
    found = []
    for comb in [*named, *(comb for comb in combs if comb not in named)]:
        text = _describe(comb, recent[-1].shaft_hz, "baseline" if reference else "the noise floor")
        if comb not in named:
            text = f"{text}, not clear enough to name the part" * (not named and comb is combs[0])
        fault = comb.fault if comb in named else None
        for kind, margin_db in ("lines", firm_db), ("weak lines", weak_db):
            score = _share(comb, margin_db)
            found.append(
                Evidence(bearing, kind, comb.excess_db, score, text, fault, None, comb.signal)
            )
    return found + [
        Evidence(bearing, "indicator", comb.excess_db, 0, "", key=f"{comb.fault}_db")
        for comb in every
        if reference
    ]


def _share(comb: HarmonicFamily, margin_db: float) -> float:
    # A line that the healthy machine already has comes and goes with load and warmth.
    margin_db += comb.usual_db / 4
    return comb.excess_db / (margin_db * (CAGE_FACTOR if comb.fault == "cage" else 1))


def _is_clear(comb: HarmonicFamily, naming_db: float, least_db: float) -> bool:
    """Naming a part takes more than finding damage."""
    return (
        comb.is_distinct
        and comb.harmonics >= 2
        and comb.excess_db >= least_db
        and comb.clarity_db >= naming_db * (CAGE_FACTOR if comb.fault == "cage" else 1)
    )


def _named(clear: list[HarmonicFamily]) -> list[HarmonicFamily]:
    # The outer race's lines are cage harmonics too, and any damaged part shakes the cage.
    if clear and clear[0].fault == "cage":
        clear = [comb for comb in clear if comb.fault != "outer_race"]
    parts = [comb for comb in clear if comb.fault != "cage"] or clear
    # A strong fault's sidebands fall all over the spectrum, so a second one must be comparable.
    parts = [comb for comb in parts if comb.excess_db >= parts[0].excess_db / 2]
    return sorted(parts, key=lambda comb: -comb.clarity_db)


def _describe(comb: HarmonicFamily, shaft_hz: float, over: str) -> str:
    return (
        f"{comb.fault.replace('_', '-')} line{f' of {comb.bearing}' if comb.bearing else ''} "
        f"at {comb.order * shaft_hz:.1f} Hz in {comb.signal}"
        f"{f' with {comb.harmonics} harmonics' if comb.harmonics > 1 else ''}"
        f"{' and sidebands' if comb.has_sidebands else ''}, {comb.excess_db:.0f} dB over {over}"
    )


class _Search:
    def __init__(self, levels_db: FloatArray, usual_db: FloatArray, latest: Measurement) -> None:
        self._levels_db, self._usual_db = levels_db, usual_db
        self._excess_db = np.maximum(levels_db - usual_db, 0)
        self._latest, self._signals = latest, [each.spec for each in latest.signals]
        tops_hz = np.array([each.fastest_modulation_hz for each in latest.signals])
        self._top_orders = tops_hz / latest.shaft_hz
        self._turns = latest.shaft_hz * latest.duration_s
        self._weights = np.array([WEIGHTS[signal.kind] for signal in self._signals])

    def best(
        self, bearing: str | None, fault: str, orders: dict[str, float]
    ) -> HarmonicFamily | None:
        theory = orders[fault]
        in_reach = theory * HARMONICS < np.minimum(self._top_orders, ORDERS[-1])[:, None]
        weights = self._weights * in_reach * _unshared(fault, tuple(orders.items()))
        if theory * self._turns < LEAST_STRIKES or not weights.any():
            return None
        weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)

        # Slip moves all harmonics together, so one slip must fit them all.
        slip = min(SLIP + 0.1 / (theory * self._turns), MOST_SLIP)
        tried, places = _slipped(theory, round(slip / (STEP - 1)))
        lines_db = self._excess_db[:, places] * (weights > 0)[:, None]  # signal, slip, harmonic
        scores = (lines_db * weights[:, None]).sum(axis=2)
        # One line makes no comb, and harmonics with no fundamental are another fault's.
        scores = np.minimum(scores, 1.5 * np.minimum(lines_db[..., 0], np.sort(lines_db)[..., -2]))
        # A comb that still grows at the end of the range lies outside it.
        shape = (self._levels_db[:, places] * weights[:, None]).sum(axis=2)
        is_peak = np.zeros(shape.shape, dtype=bool)
        is_peak[:, 1:-1] = (shape[:, 1:-1] >= shape[:, :-2]) & (shape[:, 1:-1] >= shape[:, 2:])
        scores *= is_peak & ~self._is_locked(tried, theory)

        row, column = np.unravel_index(scores.argmax(), scores.shape)
        if not scores[row, column]:
            return HarmonicFamily(bearing, fault, self._signals[row].name, theory)
        comb = tried[column] * HARMONICS
        # A defect passes through the load zone with the cage if on a ball, else with the shaft.
        spacing = orders["cage"] if fault == "ball" else 1.0
        has_sidebands = (
            fault in ("inner_race", "ball")
            and _beside(self._excess_db[row], comb[:2], spacing).sum() >= 2 * LINE_DB
        )
        over_db = self._levels_db[row, places[column]] - _beside(self._levels_db[row], comb, 1)
        contrast_db = float(over_db @ weights[row])
        is_apart = abs(theory - round(theory)) > max(2 / self._turns, SLIP * theory)
        if fault == "inner_race" and has_sidebands and is_apart:
            # Clear of the shaft's harmonics, the neighbours of such a line are its own sidebands.
            contrast_db = max(contrast_db, LEAST_CONTRAST_DB)
        return HarmonicFamily(
            bearing=bearing,
            fault=fault,
            signal=self._signals[row].name,
            order=float(tried[column]),
            slip_percent=float(100 * (tried[column] / theory - 1) * self._latest.is_shaft_measured),
            excess_db=float(scores[row, column]),
            usual_db=float(self._usual_db[row, places[column]] @ weights[row]),
            contrast_db=contrast_db,
            harmonics=int((lines_db[row, column] >= LINE_DB).sum()),
            has_sidebands=bool(has_sidebands),
            is_distinct=self._turns >= RESOLVING_TURNS
            or abs(theory - round(theory)) * self._turns >= 1,
        )

    def _is_locked(self, tried: FloatArray, theory: float) -> NDArray[np.bool_]:
        """Vanes, teeth and couplings strike at whole orders. Rolling parts do so only by chance."""
        whole = max(round(theory), 1)
        can_tell = (
            self._latest.is_shaft_measured
            and self._turns >= RESOLVING_TURNS
            and abs(theory / whole - 1) > 3 * LOCKED
        )
        return np.asarray((np.abs(tried / whole - 1) <= LOCKED) & can_tell)


@lru_cache(maxsize=64)
def _unshared(fault: str, orders: tuple[tuple[str, float], ...]) -> NDArray[np.bool_]:
    """Every ball pass is a cage harmonic, so the cage is left out of this."""
    others = [order * HARMONICS for name, order in orders if name not in (fault, "cage")]
    ratios = dict(orders)[fault] * HARMONICS[:, None] / np.concatenate(others)
    return np.asarray((np.abs(ratios - 1) > SHARED).all(axis=1) | (HARMONICS == 1))


@lru_cache(maxsize=256)
def _slipped(theory: float, steps: int) -> tuple[FloatArray, NDArray[np.intp]]:
    """Each order within reach of the theory, and its harmonics' places on the grid."""
    tried = theory * STEP ** np.arange(-steps, steps + 1, dtype=np.float64)
    return tried, _places(tried[:, None] * HARMONICS)


def _places(orders: FloatArray) -> NDArray[np.intp]:
    return np.minimum(np.maximum(place_of(orders), 0), len(ORDERS) - 1)


def _beside(levels_db: FloatArray, comb: FloatArray, spacing: float) -> FloatArray:
    """For each harmonic, the mean of the lines that lie `spacing` above and below it."""
    sides = np.abs(comb + np.array([[-spacing], [spacing]]))
    below, above = levels_db[_places(sides[..., None] * NEARBY)].max(axis=2)
    return np.asarray((below + above) / 2)


def _widened(spectra: FloatArray, reach: int) -> FloatArray:
    wide = spectra.copy()
    for shift in range(1, reach + 1):
        np.maximum(wide[:, shift:], spectra[:, :-shift], out=wide[:, shift:])
        np.maximum(wide[:, :-shift], spectra[:, shift:], out=wide[:, :-shift])
    return wide
