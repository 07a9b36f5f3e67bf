"""The features of a fleet model. They mean the same on any machine: each is in dB, over the noise
floor or over the machine's own baseline, and peaks lie at its own bearing's orders."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.diagnosis.baseline.reference import LearnedEnvelopes, Reference
from edge.diagnosis.measure.indicators import ALL_BANDS, ENVELOPES, IMPACTS, SHAPES, TONES
from edge.diagnosis.measure.measurement import Measurement
from edge.features.arrays import as_index, row_means, row_medians
from edge.features.domains import FEATURE_NAMES
from edge.features.envelope import FAULTS
from edge.features.floor import TINY, decibels
from edge.features.orders import (
    FAMILY_ORDERS,
    ORDERS,
    STEP,
    family_db,
    over_floor_db,
    place_of,
    widened,
)
from edge.features.statistics import SPECTRUM_STATISTICS
from edge.machine.component import Component
from edge.window import FloatArray

# The first three are the papers' as they are, and owe nothing to the baseline.
FleetDomain = Literal[
    "time", "frequency", "emd", "time_change", "frequency_change", "emd_change",
    "lines", "new_lines", "families", "impacts", "levels", "bands", "sidebands",
]  # fmt: skip

LEVELS = ("floor", "upper_power", "low_power", "total", "impacts", "line_peak")
BANDS = ("floor", "steady_floor", "toneless_power", "band_power")
SHAFT = ("shaft_1x", "shaft_2x_3x", "shaft_higher")
SLIPS = STEP ** np.arange(-10, 11)  # 2.5 % to each side
SHARPNESS = 8  # a family with a tenth fewer dB than the highest counts under half
SLIP = 0.0275  # how far from its order a part's family is sought
WANDER_STEPS = 4  # of the grid of orders: 1 %
LOWEST_FAMILY = 1.4  # in turns of the bearing's shaft, as is the next
SLOW_ORDER = 0.9
HARMONICS: FloatArray = np.arange(1, 4, dtype=np.float64)
SHAFT_HARMONICS: FloatArray = np.arange(1, 9, dtype=np.float64)
NOISE_KURTOSIS = 3
AMPLITUDES = 6  # the first of the time statistics, which have the signal's unit
PEAKS_WIDTH = 28


class Places(NamedTuple):
    """Where a bearing's peaks lie on the grid of orders."""

    combs: NDArray[np.intp]  # by part, slip and harmonic
    sidebands: NDArray[np.intp]  # of the first two harmonics, by part and slip
    shaft: NDArray[np.intp]  # its harmonics
    slow: slice  # under the shaft's speed
    off_harmonic: FloatArray  # each order's distance from the shaft's nearest harmonic
    can_be_defect: NDArray[np.bool_]  # for each family, as are the next two
    is_parts: NDArray[np.bool_]  # a row for each race and the ball
    is_stray: NDArray[np.bool_]


@lru_cache(maxsize=16)
def _places_of(ratio: float, fault_orders: tuple[float, ...]) -> Places:
    def places(orders: FloatArray) -> NDArray[np.intp]:
        return place_of(orders).clip(0, len(ORDERS) - 1)

    orders = np.array(fault_orders)[:, None]
    combs = orders[..., None] * np.outer(SLIPS, HARMONICS)
    cage = fault_orders[FAULTS.index("cage")]
    spacings = np.array([cage if fault == "ball" else ratio for fault in FAULTS])[:, None, None]
    sidebands = np.dstack([combs[..., :2] - spacings, combs[..., :2] + spacings])
    # Sharp impacts give a second harmonic as high as the first, which is no rival.
    first, second = (np.abs(FAMILY_ORDERS / k - orders[:-1]) <= SLIP * orders[:-1] for k in (1, 2))
    return Places(
        combs=places(combs),
        sidebands=places(np.abs(sidebands)),
        shaft=places(ratio * SHAFT_HARMONICS),
        slow=slice(int(np.searchsorted(ORDERS, SLOW_ORDER * ratio)) + 1),
        off_harmonic=np.abs(ORDERS - ratio * np.rint(ORDERS / ratio)),
        can_be_defect=LOWEST_FAMILY * ratio < FAMILY_ORDERS,
        is_parts=first,
        is_stray=~(first | second).any(axis=0),
    )


class Sensors:
    """A bearing's vibration signals in one window. Each domain has a row for each of them."""

    def __init__(self, measured: Measurement, usual: Reference, bearing: Component) -> None:
        self._measured, self._usual = measured, usual
        self._ratio, self._orders = bearing.as_measured(measured.ratios)
        self._places = _places_of(self._ratio, tuple(self._orders.get(e, 0) for e in FAULTS))
        signals, vibrations = measured.rows_of(bearing), measured.rows_of(bearing, "vibration")
        self.names = list(vibrations)
        self._own = [measured.signals[signals[name]] for name in self.names]
        self._signal_rows = as_index([signals[name] for name in self.names])
        self._sensor_rows = as_index(list(vibrations.values()))

    def time_change(self) -> FloatArray:
        change_db = self._rise_db(SHAPES["time"])
        change_db[:, :AMPLITUDES] += self._rise_db("total")
        return change_db

    def frequency_change(self) -> FloatArray:
        """With the defect frequencies in the spectrum itself, apart from the shaft's harmonics."""
        now, usual = (
            each.spectra[TONES][self._signal_rows] for each in (self._measured, self._usual)
        )
        new_db = _over(over_floor_db(now), _wandering_db(usual)) * (self._off_harmonic > 1)
        return np.hstack([self._rise_db(SHAPES["frequency"]), self._peaks(new_db)])

    def emd_change(self) -> FloatArray:
        return self._rise_db(SHAPES["emd"])

    def peaks(self) -> FloatArray:
        return self._peaks(self._now_db)

    def new_peaks(self) -> FloatArray:
        return self._peaks(self._pooled_db)

    def families(self) -> FloatArray:
        """Which part has the strongest family, as a defect's sidebands may fall on another part's
        order. It is taken over the floor, over the baseline, and in the band that has most."""
        banded_db = self._new_db[self._signal_rows, 1:].max(axis=1)
        found_db = family_db(np.stack([self._now_db, self._pooled_db, banded_db], axis=1))
        found_db *= self._places.can_be_defect
        parts, is_shafts = self._places.is_parts, self._off_harmonic[: len(FAMILY_ORDERS)] < 0.5
        masks = [*parts, *(parts & ~is_shafts), is_shafts, self._places.is_stray & ~is_shafts]
        highest_db = np.dstack([found_db.compress(e, -1).max(-1, initial=0) for e in masks])
        shares = highest_db / (highest_db.max(axis=-1, keepdims=True) + TINY)
        return np.asarray(highest_db * shares**SHARPNESS).reshape(len(self.names), -1)

    def impacts(self) -> FloatArray:
        """A damaged ball gives hard impacts, but only while its defect runs on the track."""
        harmonics, slow = self._places.shaft, self._places.slow
        shaft_db = widened(self._now_db, 2)[:, harmonics]
        usual_db = _usual_db(self._usual.envelopes)[self._signal_rows, 0][:, harmonics]
        kurtoses = np.array([each.kurtosis for each in self._own])
        return np.column_stack(
            [
                self._level_db("impacts"),
                self._rise_db("impacts"),
                self._level_db("line_peak"),
                self._rise_db("line_peak"),
                decibels(kurtoses / NOISE_KURTOSIS),
                row_means(shaft_db),
                row_means(shaft_db - usual_db),
                row_means(self._now_db[:, slow]),
                row_means(self._pooled_db[:, slow]),
            ]
        )

    def levels(self) -> FloatArray:
        floor_db = self._rise_db("floor")
        powers_db = [self._rise_db(key) for key in ("upper_power", "low_power", "total")]
        floors_db = floor_db.max(axis=1), row_medians(floor_db), floor_db.min(axis=1)
        return np.column_stack([*floors_db, *powers_db])

    def bands(self) -> FloatArray:
        """The bands are sorted, as it is chance in which of them a machine rings. Then comes what
        else has risen, and how much this window and this baseline can show."""
        rises_db = np.stack([self._rise_db(name) for name in BANDS], axis=1)
        upper_db = np.sort(rises_db[..., 1:])
        shaft_db = np.column_stack([row_medians(self._rise_db(name)) for name in SHAFT])
        measured, usual = self._measured, self._usual
        rates_hz = np.array([each.spec.sample_rate_hz for each in self._own])
        baseline = [usual.windows**-0.5, usual.slack - 1, bool(self._orders)]
        turns = self._ratio * measured.shaft_hz * measured.duration_s
        return np.column_stack(
            [
                upper_db[..., ::2].reshape(len(self.names), -1),
                rises_db[..., 0],
                upper_db[..., -1] - upper_db[..., 0],
                *(self._rise_db(name) for name in IMPACTS[1:]),
                shaft_db,
                shaft_db - row_means(rises_db[:, :1]),
                np.full(len(self.names), math.log(turns)),
                np.log(rates_hz * measured.duration_s / 1000),
                [baseline] * len(self.names),
            ]
        )

    def sidebands(self) -> FloatArray:
        """The supply's new sidebands, in the mean of the phases. With no current, all are 0."""
        signals = self._measured.signals
        rows = [row for row, each in enumerate(signals) if each.spec.kind == "current"]
        if not rows:
            return np.zeros((len(self.names), PEAKS_WIDTH))
        new_db = self._new_db[rows, 0].mean(axis=0, keepdims=True)
        return self._peaks(new_db).repeat(len(self.names), axis=0)

    @cached_property
    def _off_harmonic(self) -> FloatArray:
        """Each order's distance from the shaft's nearest harmonic, in widths of such a peak."""
        turns = self._measured.shaft_hz * self._measured.duration_s
        return np.asarray(self._places.off_harmonic / (1 / turns + 0.002 * ORDERS))

    def _level_db(self, name: str) -> FloatArray:
        return self._measured.indicators[name][self._sensor_rows]

    def _rise_db(self, name: str) -> FloatArray:
        rise_db = self._measured.indicators[name] - self._usual.levels_db[name]
        return rise_db[self._sensor_rows]

    @cached_property
    def _levels_db(self) -> FloatArray:
        """By signal, each of the baseline's ENVELOPES and order. So is `_new_db`."""
        names = [name for name in ENVELOPES if name in self._usual.spectra]
        return over_floor_db(np.stack([self._measured.spectra[name] for name in names], axis=1))

    @cached_property
    def _new_db(self) -> FloatArray:
        return _over(self._levels_db, _usual_db(self._usual.envelopes))

    @cached_property
    def _now_db(self) -> FloatArray:
        return self._levels_db[self._signal_rows, 0]

    @cached_property
    def _pooled_db(self) -> FloatArray:
        return self._new_db[self._signal_rows, 0]

    def _peaks(self, levels_db: FloatArray) -> FloatArray:
        """Each part's harmonics, their mean and their sidebands; the shaft's two peaks; each part
        against the strongest; and the strongest family at any order, alone and against them."""
        places, rows = self._places, np.arange(len(levels_db))[:, None, None]
        # Slip moves all harmonics together, so one slip must fit them all.
        best = np.arange(len(FAULTS)), levels_db[:, places.combs].sum(axis=-1).argmax(axis=-1)
        combs_db = levels_db[rows, places.combs[best]]
        sidebands_db = widened(levels_db, 1)[rows, places.sidebands[best]]
        parts_db = np.dstack([combs_db, row_means(combs_db), row_means(sidebands_db)])
        parts_db *= bool(self._orders)
        means_db = parts_db[..., len(HARMONICS)]
        any_db = (family_db(levels_db) * places.can_be_defect).max(axis=1)
        return np.column_stack(
            [
                parts_db.reshape(len(levels_db), -1),
                widened(levels_db, WANDER_STEPS)[:, places.shaft[:2]],
                means_db - means_db.max(axis=1, keepdims=True),
                any_db,
                any_db - means_db[:, :-1].max(axis=1),
            ]
        )


class Relative(NamedTuple):
    """A domain that is taken against the baseline."""

    of: Callable[[Sensors], FloatArray]
    width: int
    needs: Sequence[str]  # of the baseline's levels and spectra


RELATIVE = {
    "time_change": Relative(Sensors.time_change, len(FEATURE_NAMES["time"]), [SHAPES["time"]]),
    "frequency_change": Relative(
        Sensors.frequency_change,
        len(SPECTRUM_STATISTICS) + PEAKS_WIDTH,
        [SHAPES["frequency"], TONES],
    ),
    "emd_change": Relative(Sensors.emd_change, len(FEATURE_NAMES["emd"]), [SHAPES["emd"]]),
    "lines": Relative(Sensors.peaks, PEAKS_WIDTH, [ALL_BANDS]),
    "new_lines": Relative(Sensors.new_peaks, PEAKS_WIDTH, [ALL_BANDS]),
    "families": Relative(Sensors.families, 24, ENVELOPES),
    "impacts": Relative(Sensors.impacts, 9, [ALL_BANDS, *LEVELS]),
    "levels": Relative(Sensors.levels, 6, LEVELS),
    "bands": Relative(Sensors.bands, 37, [*BANDS, *SHAFT, *IMPACTS]),
    "sidebands": Relative(Sensors.sidebands, PEAKS_WIDTH, [ALL_BANDS]),
}


def _over(levels_db: FloatArray, usual_db: FloatArray) -> FloatArray:
    return np.asarray(np.maximum(levels_db, usual_db) - usual_db)


def _wandering_db(spectra: FloatArray) -> FloatArray:
    return widened(over_floor_db(spectra), WANDER_STEPS)


@lru_cache(maxsize=2)
def _usual_db(learned: LearnedEnvelopes) -> FloatArray:
    return _wandering_db(learned.stacked())
