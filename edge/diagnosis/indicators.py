"""The physical indicators of one window, before any comparison."""

from dataclasses import dataclass

import numpy as np

from edge.features import orders
from edge.features.floor import decibels
from edge.features.frequencies import measure_shaft_hz, measure_supply_hz
from edge.features.levels import NOISE_BANDS, noise_levels_db, rms, shaft_level_db
from edge.features.signal import Signal
from edge.machine import MIN_WINDOW_SAMPLES, Machine, SignalKind
from edge.window import FloatArray, Window

# The columns of `levels_db`. Stored baselines are laid out by them.
BROADBAND = slice(0, NOISE_BANDS + 1)
BAND_POWERS = slice(NOISE_BANDS, 2 * NOISE_BANDS)
IMPACTS, IMBALANCE, MISALIGNMENT, TOTAL, COLUMNS = range(2 * NOISE_BANDS, 2 * NOISE_BANDS + 5)


@dataclass(frozen=True)
class OperatingPoint:
    """How the machine is being run."""

    rpm: float  # as stated: it is steadier than a measured speed
    load_db: float | None  # the stator current's level, if that is measured

    def is_near(self, other: "OperatingPoint", speed_fraction: float, load_db: float = 2.0) -> bool:
        return (
            abs(self.rpm / other.rpm - 1) <= speed_fraction + 1e-9
            and abs((self.load_db or 0) - (other.load_db or 0)) <= load_db
        )


@dataclass(frozen=True)
class Indicators:
    duty: OperatingPoint
    duration_s: float
    shaft_hz: float
    is_shaft_measured: bool
    levels_db: FloatArray  # a row for each vibration signal
    orders: FloatArray  # a row on the grid of orders for each signal
    top_orders: FloatArray  # how far each row reaches


def is_too_short(window: Window, machine: Machine) -> bool:
    slowest_hz = min(signal.sample_rate_hz for signal in machine.signals)
    return window.duration_s * slowest_hz < 0.9 * MIN_WINDOW_SAMPLES


def of_kind(signals: dict[str, Signal], machine: Machine, kind: SignalKind) -> list[Signal]:
    return [signals[spec.name] for spec in machine.signals_of(kind)]


def supply_of(signals: dict[str, Signal], machine: Machine) -> float | None:
    currents = of_kind(signals, machine, "current")
    return measure_supply_hz(max(currents, key=rms)) if currents else None


def take_reading(signals: dict[str, Signal], rpm: float, machine: Machine) -> Indicators:
    vibrations, currents = (of_kind(signals, machine, kind) for kind in ("vibration", "current"))
    supply_hz = supply_of(signals, machine)
    measured_hz = measure_shaft_hz(vibrations, rpm / 60)
    if supply_hz and not measured_hz:
        measured_hz = measure_shaft_hz(currents, rpm / 60, supply_hz)
    shaft_hz = measured_hz or rpm / 60

    levels, spectra = [], []
    for spec in machine.signals:
        signal = signals[spec.name]
        if spec.kind == "vibration":
            spectra.append(orders.envelope_orders(signal, shaft_hz, supply_hz))
            levels.append(
                [
                    *noise_levels_db(signal),
                    decibels(orders.impulsiveness(signal)),
                    shaft_level_db(signal, shaft_hz, (1,)),
                    shaft_level_db(signal, shaft_hz, (2, 3)),
                    level_db(signal),
                ]
            )
        elif supply_hz:
            spectra.append(orders.sideband_orders(signal, shaft_hz, supply_hz))
        else:
            spectra.append(np.ones_like(orders.ORDERS))
    return Indicators(
        duty=OperatingPoint(rpm, max(map(level_db, currents), default=None)),
        duration_s=1 / next(iter(signals.values())).spectrum.step_hz,
        shaft_hz=shaft_hz,
        is_shaft_measured=measured_hz is not None,
        levels_db=np.array(levels).reshape(-1, COLUMNS),
        orders=np.array(spectra),
        top_orders=np.array([signals[s.name].envelope_band_hz / shaft_hz for s in machine.signals]),
    )


def level_db(signal: Signal) -> float:
    return float(decibels(rms(signal) ** 2))
