"""What the healthy machine looks like at each speed and load."""

import base64
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from edge.diagnosis.indicators import ELECTRICAL, RATIOS, Indicators, Spectra
from edge.diagnosis.measurement import Measurement
from edge.diagnosis.operating_point import OperatingPoint
from edge.features.families import widened
from edge.features.floor import decibels
from edge.features.orders import ORDERS
from edge.machine import Layout, Machine, SignalSpec
from edge.window import FloatArray

DAY_S = 24 * 3600
MOST_BANDS = 64
SETTLED_WINDOWS = 5
REFINING_DB = 3.0  # the most that learning may add, whether by creep or by scatter
NEAR_STEPS = 2  # of speed or load; from further off, no band can vouch for health
SLACK_PER_STEP = 0.1
# Bearing noise grows by 20 to 40 dB for ten times the speed. Going down, the sensor's own noise
# soon takes over, so less is counted on.
RISE_DB_PER_DECADE = 25
FALL_DB_PER_DECADE = 15

# Who vouches for it: nobody, a manifest's labels, or a person who has inspected the machine.
Origin = Literal["learned", "labelled", "accepted"]


def _read_levels(value: object) -> FloatArray:
    levels = np.array(value, dtype=np.float64)
    if levels.ndim != 2 or not np.isfinite(levels).all():
        raise ValueError("is not rows of numbers")
    return levels


def _read_orders(value: object) -> FloatArray:
    if isinstance(value, np.ndarray):
        return value.astype(np.float32)
    codes = np.frombuffer(base64.b64decode(str(value), validate=True), dtype=np.uint8)
    return np.asarray(10 ** (codes.reshape(-1, len(ORDERS)) / 40 - 0.8), dtype=np.float32)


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
        self.variance = (self.variance + deviation**2 / self.windows) * (1 - 1 / self.windows)
        if self.ceiling_db is not None:
            self.mean_db = np.minimum(self.mean_db, self.ceiling_db)
            self.variance = np.minimum(self.variance, (self.ceiling_db - self.mean_db) ** 2)


class MeanSpectrum(Stored):
    windows: PositiveInt = 1
    mean: OrderSpectra
    ceiling: OrderSpectra | None = None

    def add(self, spectrum: FloatArray) -> None:
        self.windows += 1
        self.mean += (spectrum - self.mean) / self.windows
        if self.ceiling is not None:
            self.mean = np.minimum(self.mean, self.ceiling)


class Band(Stored):
    """What was learned near one speed and load."""

    rpm: PositiveFloat
    load_db: float | None
    is_confirmed: bool = True  # evidence or a person has shown that the bearing was sound
    age_s: float = 0  # the machine's running time since this was begun, until it is frozen
    span_s: float = 0  # the running time that was learned
    windows: int = 0
    measured_windows: int = 0  # those in which the shaft's speed was measured
    levels: dict[str, Level] = Field(default_factory=dict)
    spectra: dict[str, MeanSpectrum] = Field(default_factory=dict)

    @property
    def point(self) -> OperatingPoint:
        return OperatingPoint(self.rpm, self.load_db)

    @property
    def is_frozen(self) -> bool:
        return self.age_s >= DAY_S and self.is_confirmed and self.windows >= SETTLED_WINDOWS

    def levels_at(self, rpm: float) -> Indicators:
        return {name: each.mean_db + self._gain_db(name, rpm) for name, each in self.levels.items()}

    def anchor(self) -> None:
        """From now on, its levels and lines may rise only a little."""
        for level in self.levels.values():
            if level.ceiling_db is None and level.windows >= SETTLED_WINDOWS:
                level.ceiling_db = level.mean_db + REFINING_DB
        for spectrum in self.spectra.values():
            if spectrum.ceiling is None and spectrum.windows >= SETTLED_WINDOWS:
                spectrum.ceiling = _ceiling_over(spectrum.mean)

    def cap_at(self, reference: "Reference") -> None:
        """The same, over what its neighbours foretell."""
        for name in self.levels.keys() & reference.levels_db.keys():
            if self.levels[name].ceiling_db is None:
                self.levels[name].ceiling_db = reference.levels_db[name] + REFINING_DB
        for name in self.spectra.keys() & reference.spectra.keys():
            if self.spectra[name].ceiling is None:
                self.spectra[name].ceiling = _ceiling_over(reference.spectra[name])

    def add(self, measured: Measurement, elapsed_s: float, *, with_lines: bool = True) -> None:
        assert measured.point
        if not self.is_frozen:
            self.span_s += elapsed_s if self.windows else measured.duration_s
            self.windows += 1
            self.measured_windows += measured.is_shaft_measured
        for name, value_db in measured.indicators.items():
            value_db = value_db - self._gain_db(name, measured.point.rpm)
            if name not in self.levels:
                self.levels[name] = Level(mean_db=value_db, variance=np.zeros_like(value_db))
            elif self._takes_more(self.levels[name].windows):
                self.levels[name].add(value_db)
        for name, spectrum in measured.spectra.items():
            spectrum = spectrum if with_lines else np.ones_like(spectrum)
            if name not in self.spectra:
                self.spectra[name] = MeanSpectrum(mean=spectrum)
            elif self._takes_more(self.spectra[name].windows):
                self.spectra[name].add(spectrum)

    def _takes_more(self, windows: int) -> bool:
        """Once frozen, it learns only a new indicator, until that has caught up."""
        return not self.is_frozen or windows < min(self.windows, 10 * SETTLED_WINDOWS)

    def _gain_db(self, name: str, rpm: float) -> float:
        decades = math.log10(rpm / self.rpm) * (name not in RATIOS)
        return decades * (RISE_DB_PER_DECADE if decades > 0 else FALL_DB_PER_DECADE)


def _ceiling_over(spectrum: FloatArray) -> FloatArray:
    return np.asarray(widened(np.maximum(spectrum, 1), 1) * 10 ** (REFINING_DB / 10))


@dataclass(frozen=True)
class Reference:
    """What a healthy measurement would be at one operating point, and how sure that is."""

    levels_db: Indicators
    variances: Indicators
    spectra: Spectra
    windows: int
    is_shaft_measured: bool
    origin: Origin
    is_own: bool = True  # it was learned at this point, and is not scaled from others
    is_far: bool = False  # it cannot vouch for health
    slack: float = 1  # by which margins widen, as scaling errs

    def spread_db(self, name: str) -> FloatArray:
        """An indicator's scatter, as far as that may widen a margin."""
        return np.minimum(np.sqrt(self.variances[name]), REFINING_DB)


class Baseline(Stored):
    signals: tuple[SignalSpec, ...] = ()
    window_s: float = 0
    bands: list[Band] = Field(default_factory=list)
    origin: Origin = "learned"
    is_ready: bool = False  # its first learning is over
    is_suspect: bool = False  # it was learned under a warning, so it cannot clear one
    doubt: str = ""  # why it cannot vouch for health, until `accept` or `reset`
    accepted_at: OperatingPoint | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        vibrations = sum(signal.kind == "vibration" for signal in self.signals)
        for band in self.bands:
            rows = {n: 1 if n in ELECTRICAL else vibrations for n in band.levels}
            if any(len(each.mean_db) != rows[n] for n, each in band.levels.items()) or any(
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
            band.age_s = min(band.age_s + elapsed_s, DAY_S)

    def band_for(self, point: OperatingPoint) -> Band | None:
        return _nearest((band for band in self.bands if point.is_near(band.point)), point)

    def band_or_new(self, point: OperatingPoint, *, is_confirmed: bool = True) -> Band:
        """With no room left, the least used one goes, but never the first."""
        if band := self.band_for(point):
            return band
        if len(self.bands) >= MOST_BANDS:
            least = min(self.bands[1:], key=lambda each: (each.is_confirmed, each.windows))
            self.bands = [each for each in self.bands if each is not least]
        self.bands.append(Band(rpm=point.rpm, load_db=point.load_db, is_confirmed=is_confirmed))
        return self.bands[-1]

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
        confirmed = [band for band in self.bands if band.is_confirmed]
        closest = _nearest(confirmed, point)
        assert closest
        if point.is_near(closest.point):
            return self._reference(closest, point)
        steps = point.steps_from(closest.point)
        own = self.band_for(point)
        if own and own.windows >= SETTLED_WINDOWS:  # it shows growth, though not yet health
            return replace(self._reference(own, point), is_far=steps > NEAR_STEPS)

        slower = _nearest((band for band in confirmed if band.rpm <= point.rpm), point)
        faster = _nearest((band for band in confirmed if band.rpm > point.rpm), point)
        reference = self._reference(closest, point)
        others = [self._reference(band, point).spectra for band in (slower, faster) if band]
        spectra = {
            name: np.max([each[name] for each in others if name in each], axis=0)
            for name in reference.spectra
        }
        levels_db = dict(reference.levels_db)
        if slower and faster:
            share = math.log(point.rpm / slower.rpm) / math.log(faster.rpm / slower.rpm)
            for name in slower.levels.keys() & faster.levels.keys() & levels_db.keys():
                low_db, high_db = slower.levels[name].mean_db, faster.levels[name].mean_db
                levels_db[name] = low_db + share * (high_db - low_db)
        return replace(
            reference,
            levels_db=levels_db,
            spectra=spectra,
            is_own=False,
            is_far=steps > NEAR_STEPS,
            slack=1 + SLACK_PER_STEP * steps,
        )

    def _reference(self, band: Band, point: OperatingPoint) -> Reference:
        least = min(band.windows, SETTLED_WINDOWS)  # a new indicator counts once it has settled
        return Reference(
            levels_db={
                name: levels_db
                for name, levels_db in band.levels_at(point.rpm).items()
                if band.levels[name].windows >= least
            },
            variances={name: each.variance for name, each in band.levels.items()},
            spectra={name: s.mean for name, s in band.spectra.items() if s.windows >= least},
            windows=band.windows,
            is_shaft_measured=2 * band.measured_windows > band.windows,
            origin=self.origin,
        )


def _nearest(bands: Iterable[Band], point: OperatingPoint) -> Band | None:
    return min(bands, key=lambda band: point.steps_from(band.point), default=None)
