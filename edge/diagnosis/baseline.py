"""What the healthy machine looks like at each speed and load."""

import base64
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from edge.diagnosis.idle import shows_only_noise
from edge.diagnosis.indicators import (
    COLUMNS,
    IMPACTS,
    TOTAL,
    Indicators,
    OperatingPoint,
    is_too_short,
    take_reading,
)
from edge.errors import InputError
from edge.features.floor import decibels
from edge.features.orders import ORDERS
from edge.features.quality import find_flaws
from edge.features.signal import condition_window
from edge.machine import Machine, SignalSpec
from edge.window import FloatArray, Window

SPEED_BAND = 0.1
FULL_SPAN_S = 24 * 3600
FULL_WINDOWS = 100
MOST_BANDS = 64
ANCHOR_WINDOWS = 5
REFINING_DB = 3
# Bearing noise grows by 20 to 40 dB for ten times the speed. Going down, the sensor's own noise
# soon takes over, so less is counted on.
RISE_DB_PER_DECADE = 25
FALL_DB_PER_DECADE = 15
LOAD_DB_PER_DECADE = 20  # so that twice the current counts as far off as twice the speed


def _read_levels(value: object) -> FloatArray:
    levels = np.array(value, dtype=np.float64).reshape(-1, COLUMNS)
    if not np.isfinite(levels).all():
        raise ValueError("holds a value that is not a number")
    return levels


def _read_orders(value: object) -> FloatArray:
    if isinstance(value, np.ndarray):
        return value.copy()
    codes = np.frombuffer(base64.b64decode(str(value), validate=True), dtype=np.uint8)
    return np.asarray(10 ** (codes.reshape(-1, len(ORDERS)) / 40 - 0.8))


def _write_orders(ratios: FloatArray) -> str:
    """One byte for each order: quarters of a dB, from 8 dB under the floor."""
    codes = np.rint(4 * (decibels(ratios) + 8)).clip(0, 255).astype(np.uint8)
    return base64.b64encode(codes.tobytes()).decode()


Levels = Annotated[
    FloatArray, PlainValidator(_read_levels), PlainSerializer(lambda v: v.round(3).tolist())
]
OrderSpectra = Annotated[FloatArray, PlainValidator(_read_orders), PlainSerializer(_write_orders)]


class Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Band(Stored):
    """The means of what was learned near one speed and load."""

    rpm: PositiveFloat
    load_db: float | None
    age_s: float = 0  # the machine's running time since this was begun, until it is frozen
    span_s: float  # the running time that was learned
    windows: PositiveInt = 1
    levels_db: Levels
    variances: Levels
    ceilings_db: Levels | None = None  # so that refining cannot follow slow damage
    orders: OrderSpectra

    @property
    def duty(self) -> OperatingPoint:
        return OperatingPoint(self.rpm, self.load_db)

    @property
    def is_frozen(self) -> bool:
        return self.age_s >= FULL_SPAN_S

    def levels_at(self, rpm: float) -> FloatArray:
        decades = math.log10(rpm / self.rpm)
        gain_db = decades * (RISE_DB_PER_DECADE if decades > 0 else FALL_DB_PER_DECADE)
        return np.asarray(self.levels_db + gain_db * (np.arange(COLUMNS) != IMPACTS))

    def anchor(self) -> None:
        """From now on, its levels and their scatter may together rise only a little."""
        if self.ceilings_db is None and self.windows >= ANCHOR_WINDOWS:
            self.ceilings_db = self.levels_db + REFINING_DB

    def add(self, reading: Indicators, spectra: FloatArray) -> None:
        self.windows += 1
        deviations = reading.levels_db - self.levels_at(reading.duty.rpm)
        self.levels_db += deviations / self.windows
        self.variances += (deviations**2 * (1 - 1 / self.windows) - self.variances) / self.windows
        if self.ceilings_db is not None:
            self.levels_db = np.minimum(self.levels_db, self.ceilings_db)
            self.variances = np.minimum(self.variances, (self.ceilings_db - self.levels_db) ** 2)
        self.orders += (spectra - self.orders) / self.windows


@dataclass(frozen=True)
class Reference:
    """What a healthy reading would be at one duty, and how sure that is."""

    levels_db: FloatArray
    spreads_db: FloatArray
    orders: FloatArray
    windows: int
    youth: float  # 1 for a few seconds of data, 0 for a full day's
    decades_away: float | None = None  # from the nearest band; None if a band serves this duty


class Baseline(Stored):
    signals: tuple[SignalSpec, ...] = ()
    window_s: float = 0
    bands: list[Band] = []
    is_suspect: bool = False  # it was learned under a warning, so it cannot show health

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        vibrations = sum(signal.kind == "vibration" for signal in self.signals)
        for band in self.bands:
            levels = (band.levels_db, band.variances, band.ceilings_db)
            rows = {len(each) for each in levels if each is not None}
            if rows != {vibrations} or len(band.orders) != len(self.signals):
                raise ValueError("a band does not match the signals")
        return self

    @classmethod
    def empty(cls, machine: Machine) -> Self:
        return cls(signals=machine.signals, window_s=machine.window_s)

    def fits(self, machine: Machine) -> bool:
        return (self.signals, self.window_s) == (machine.signals, machine.window_s)

    def age(self, elapsed_s: float) -> None:
        for band in self.bands:
            band.age_s = min(band.age_s + elapsed_s, FULL_SPAN_S)

    def band_for(self, duty: OperatingPoint) -> Band | None:
        serving = (band for band in self.bands if duty.is_near(band.duty, SPEED_BAND))
        return min(serving, key=lambda band: _decades_apart(band, duty), default=None)

    def learn(self, reading: Indicators, elapsed_s: float, *, with_lines: bool = True) -> None:
        spectra = reading.orders if with_lines else np.ones_like(reading.orders)
        if band := self.band_for(reading.duty):
            band.add(reading, spectra)
            band.span_s += elapsed_s
        elif len(self.bands) < MOST_BANDS:
            self.bands.append(
                Band(
                    rpm=reading.duty.rpm,
                    load_db=reading.duty.load_db,
                    span_s=reading.duration_s,
                    levels_db=reading.levels_db,
                    variances=np.zeros_like(reading.levels_db),
                    orders=spectra,
                )
            )

    def louder_than_db(self, other: "Baseline") -> float | None:
        """The most by which its vibration exceeds the other's, at a duty that both have learned."""
        return max(
            (
                round(float((band.levels_db - old.levels_at(band.rpm))[:, TOTAL].max()), 1)
                for band in self.bands
                if len(band.levels_db) and (old := other.band_for(band.duty))
            ),
            default=None,
        )

    def reference(self, duty: OperatingPoint) -> Reference:
        """From the band that serves this duty, or else from its neighbours. There must be one."""
        if band := self.band_for(duty):
            return _reference(band, duty.rpm)

        def nearest(bands: Iterable[Band]) -> Band | None:
            return min(bands, key=lambda band: _decades_apart(band, duty), default=None)

        slower = nearest(band for band in self.bands if band.rpm <= duty.rpm)
        faster = nearest(band for band in self.bands if band.rpm > duty.rpm)
        neighbours = [band for band in (slower, faster) if band]
        closest = min(neighbours, key=lambda band: _decades_apart(band, duty))
        reference = replace(
            _reference(closest, duty.rpm),
            orders=np.max([band.orders for band in neighbours], axis=0),
            youth=1,
            decades_away=_decades_apart(closest, duty),
        )
        if slower and faster:
            share = math.log(duty.rpm / slower.rpm) / math.log(faster.rpm / slower.rpm)
            between = slower.levels_db + share * (faster.levels_db - slower.levels_db)
            return replace(reference, levels_db=between)
        return reference


def _reference(band: Band, rpm: float) -> Reference:
    youth = 1 - min(band.span_s / FULL_SPAN_S, band.windows / FULL_WINDOWS, 1)
    return Reference(band.levels_at(rpm), band.variances**0.5, band.orders, band.windows, youth)


def _decades_apart(band: Band, duty: OperatingPoint) -> float:
    load_db = abs((duty.load_db or 0) - (band.load_db or 0))
    return abs(math.log10(duty.rpm / band.rpm)) + load_db / LOAD_DB_PER_DECADE


def learn_baseline(machine: Machine, recordings: Iterable[Iterable[Window]]) -> Baseline:
    """From recordings of the healthy machine. Flawed and stopped windows are passed over."""
    baseline = Baseline.empty(machine)
    last_ms = None
    for window in (window for windows in recordings for window in windows):
        if not window.rpm or is_too_short(window, machine) or find_flaws(window, machine):
            continue
        signals = condition_window(window, machine)
        if shows_only_noise(window, signals, machine):
            continue
        # Rows with a `time` span the hours between them. The others count from 0.
        gap_s = 0 if last_ms is None else (window.start_ms - last_ms) / 1000
        is_history = last_ms is not None and last_ms > 1000 * FULL_SPAN_S and gap_s > 0
        last_ms = window.start_ms
        reading = take_reading(signals, window.rpm, machine)
        baseline.learn(reading, gap_s if is_history else window.duration_s)
    if not baseline.bands:
        raise InputError(
            "no baseline can be learned: no healthy recording has a whole window of the running "
            "machine with an `rpm` and sound signals. Add such a recording to the manifest."
        )
    return baseline
