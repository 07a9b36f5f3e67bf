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

from edge.diagnosis.indicators import RATIOS, Indicators, Spectra
from edge.diagnosis.measurement import Measurement
from edge.diagnosis.operating_point import OperatingPoint
from edge.features.floor import decibels
from edge.features.orders import ORDERS
from edge.machine import Layout, Machine, SignalSpec
from edge.window import FloatArray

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
    levels = np.array(value, dtype=np.float64)
    if levels.ndim != 2 or not np.isfinite(levels).all():
        raise ValueError("is not rows of numbers")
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


class Level(Stored):
    """One indicator's mean and scatter."""

    windows: PositiveInt = 1
    mean_db: Levels
    variance: Levels
    ceiling_db: Levels | None = None  # so that refining cannot follow slow damage

    def add(self, value_db: FloatArray) -> None:
        self.windows += 1
        deviation = value_db - self.mean_db
        self.mean_db += deviation / self.windows
        self.variance += (deviation**2 * (1 - 1 / self.windows) - self.variance) / self.windows
        if self.ceiling_db is not None:
            self.mean_db = np.minimum(self.mean_db, self.ceiling_db)
            self.variance = np.minimum(self.variance, (self.ceiling_db - self.mean_db) ** 2)


class MeanSpectrum(Stored):
    windows: PositiveInt = 1
    mean: OrderSpectra

    def add(self, spectrum: FloatArray) -> None:
        self.windows += 1
        self.mean += (spectrum - self.mean) / self.windows


class Band(Stored):
    """What was learned near one speed and load."""

    rpm: PositiveFloat
    load_db: float | None
    age_s: float = 0  # the machine's running time since this was begun, until it is frozen
    span_s: float = 0  # the running time that was learned
    windows: int = 0
    levels: dict[str, Level] = {}
    spectra: dict[str, MeanSpectrum] = {}

    @property
    def point(self) -> OperatingPoint:
        return OperatingPoint(self.rpm, self.load_db)

    @property
    def is_frozen(self) -> bool:
        return self.age_s >= FULL_SPAN_S

    def levels_at(self, rpm: float) -> Indicators:
        return {name: each.mean_db + self._gain_db(name, rpm) for name, each in self.levels.items()}

    def anchor(self) -> None:
        """From now on, its levels and their scatter may together rise only a little."""
        for level in self.levels.values():
            if level.ceiling_db is None and level.windows >= ANCHOR_WINDOWS:
                level.ceiling_db = level.mean_db + REFINING_DB

    def add(self, rpm: float, indicators: Indicators, spectra: Spectra) -> None:
        self.windows += 1
        for name, value_db in indicators.items():
            value_db = value_db - self._gain_db(name, rpm)
            if name in self.levels:
                self.levels[name].add(value_db)
            else:
                self.levels[name] = Level(mean_db=value_db, variance=np.zeros_like(value_db))
        for name, spectrum in spectra.items():
            if name in self.spectra:
                self.spectra[name].add(spectrum)
            else:
                self.spectra[name] = MeanSpectrum(mean=spectrum)

    def _gain_db(self, name: str, rpm: float) -> float:
        decades = math.log10(rpm / self.rpm) * (name not in RATIOS)
        return decades * (RISE_DB_PER_DECADE if decades > 0 else FALL_DB_PER_DECADE)


@dataclass(frozen=True)
class Reference:
    """What a healthy measurement would be at one operating point, and how sure that is."""

    levels_db: Indicators
    spreads_db: Indicators
    spectra: Spectra
    windows: int
    window_s: float
    youth: float  # 1 for a few seconds of data, 0 for a full day's
    away: float = 0  # 0 if a band serves this point, else 0.2 and the decades to the nearest


class Baseline(Stored):
    signals: tuple[SignalSpec, ...] = ()
    window_s: float = 0
    bands: list[Band] = []
    is_suspect: bool = False  # it was learned under a warning, so it cannot show health

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        vibrations = sum(signal.kind == "vibration" for signal in self.signals)
        for band in self.bands:
            if any(len(each.mean_db) != vibrations for each in band.levels.values()) or any(
                len(each.mean) != len(self.signals) for each in band.spectra.values()
            ):
                raise ValueError("a band does not match the signals")
        return self

    @classmethod
    def empty(cls, machine: Machine) -> Self:
        return cls(signals=machine.signals, window_s=machine.window_s)

    @property
    def layout(self) -> Layout:
        return Layout(self.signals, self.window_s)

    def age(self, elapsed_s: float) -> None:
        for band in self.bands:
            band.age_s = min(band.age_s + elapsed_s, FULL_SPAN_S)

    def band_for(self, point: OperatingPoint) -> Band | None:
        serving = (band for band in self.bands if point.is_near(band.point, SPEED_BAND))
        return min(serving, key=lambda band: _decades_apart(band, point), default=None)

    def learn(self, measured: Measurement, elapsed_s: float, *, with_lines: bool = True) -> None:
        assert measured.point
        spectra = {n: s if with_lines else np.ones_like(s) for n, s in measured.spectra.items()}
        band = self.band_for(measured.point)
        if band is None and len(self.bands) < MOST_BANDS:
            band, elapsed_s = Band(**vars(measured.point)), measured.duration_s
            self.bands.append(band)
        if band:
            band.add(measured.point.rpm, measured.indicators, spectra)
            band.span_s += elapsed_s

    def louder_than_db(self, other: "Baseline") -> float | None:
        """The most by which its vibration exceeds the other's, at a point that both have."""
        return max(
            (
                round(float((total.mean_db - old.levels_at(band.rpm)["total"]).max()), 1)
                for band in self.bands
                if (total := band.levels.get("total")) and (old := other.band_for(band.point))
            ),
            default=None,
        )

    def reference(self, point: OperatingPoint) -> Reference:
        """From the band that serves this point, or else from its neighbours. There must be one."""
        if band := self.band_for(point):
            return self._reference(band, point.rpm)

        def nearest(bands: Iterable[Band]) -> Band | None:
            return min(bands, key=lambda band: _decades_apart(band, point), default=None)

        slower = nearest(band for band in self.bands if band.rpm <= point.rpm)
        faster = nearest(band for band in self.bands if band.rpm > point.rpm)
        neighbours = [band for band in (slower, faster) if band]
        closest = min(neighbours, key=lambda band: _decades_apart(band, point))
        spectra = {
            name: np.max([b.spectra[name].mean for b in neighbours if name in b.spectra], axis=0)
            for name in closest.spectra
        }
        away = 0.2 + _decades_apart(closest, point)
        reference = replace(
            self._reference(closest, point.rpm), spectra=spectra, youth=1, away=away
        )
        if slower and faster:
            share = math.log(point.rpm / slower.rpm) / math.log(faster.rpm / slower.rpm)
            between = {
                name: (1 - share) * slower.levels[name].mean_db
                + share * faster.levels[name].mean_db
                for name in slower.levels.keys() & faster.levels.keys()
            }
            return replace(reference, levels_db=reference.levels_db | between)
        return reference

    def _reference(self, band: Band, rpm: float) -> Reference:
        return Reference(
            levels_db=band.levels_at(rpm),
            spreads_db={name: each.variance**0.5 for name, each in band.levels.items()},
            spectra={name: each.mean for name, each in band.spectra.items()},
            windows=band.windows,
            window_s=self.window_s,
            youth=1 - min(band.span_s / FULL_SPAN_S, band.windows / FULL_WINDOWS, 1),
        )


def _decades_apart(band: Band, point: OperatingPoint) -> float:
    load_db = abs((point.load_db or 0) - (band.load_db or 0))
    return abs(math.log10(point.rpm / band.rpm)) + load_db / LOAD_DB_PER_DECADE
