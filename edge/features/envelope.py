"""The envelope domain: how far the fault lines stand above the floor around them.

These are ratios at shaft orders, so they change little with gain, speed or mounting.
"""

from functools import lru_cache
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from edge.features.floor import over_floor
from edge.features.signal import ENVELOPE_BANDS, Signal, Spectrum
from edge.window import FloatArray

FAULTS = ("outer_race", "inner_race", "ball", "cage")
HARMONICS = np.arange(1, 4)
SLIPS = np.linspace(0.975, 1.025, 41)
FLOOR_LINES = 64

ENVELOPE_FEATURES = (
    *(f"{fault}_{part}" for fault in FAULTS for part in ("1x", "2x", "3x", "comb", "sidebands")),
    "shaft_1x",
    "shaft_2x",
)


def vibration_modulation(signal: Signal) -> Spectrum:
    """Each envelope line over its floor, as a mean over the bands."""
    ratios = over_floor(signal.envelope_power, 2 * FLOOR_LINES).sum(axis=0) / ENVELOPE_BANDS
    return Spectrum(np.sqrt(ratios), signal.spectrum.step_hz / 2)


def current_modulation(signal: Signal) -> Spectrum:
    """Each pair of sidebands over its floor, by its distance from the supply line."""
    ratios = over_floor(signal.power, FLOOR_LINES)
    supply = int(signal.power.argmax())
    distance = np.arange(len(ratios) - supply)
    pairs = np.sqrt(ratios[supply + distance] * ratios[np.abs(supply - distance)])
    return Spectrum(np.sqrt(pairs), signal.spectrum.step_hz)


def envelope_features(
    modulation: Spectrum, fault_orders: dict[str, float], shaft_hz: float
) -> FloatArray:
    """The values of ENVELOPE_FEATURES, in dB; what lies under the floor counts as 0."""
    levels_db = np.zeros(len(modulation.amplitudes) + 1)  # a line beyond the spectrum reads 0
    levels_db[:-1] = 20 * np.log10(np.maximum(modulation.amplitudes, 1))
    orders = tuple(fault_orders[fault] for fault in FAULTS)
    found_db = levels_db.take(_lines_sought(orders, shaft_hz / modulation.step_hz), mode="clip")
    # Slip moves all harmonics together, so one slip must fit them all.
    slips = found_db[:-1, :, : len(HARMONICS)].sum(axis=2).argmax(axis=1)
    values: list[float] = []
    for lines_db in found_db[range(len(FAULTS)), slips].tolist():
        harmonics_db, sidebands_db = lines_db[: len(HARMONICS)], lines_db[len(HARMONICS) :]
        values += [*harmonics_db, fmean(harmonics_db), fmean(sidebands_db)]
    return np.array([*values, *found_db[-1, :, :2].max(axis=0)])


@lru_cache(maxsize=8)
def _lines_sought(orders: tuple[float, ...], shaft_lines: float) -> NDArray[np.intp]:
    """For each of FAULTS and then the shaft, at each slip: its harmonics, then the sidebands of
    the first two."""
    combs = (np.array([*orders, 1])[:, None] * SLIPS)[..., None] * HARMONICS
    # A defect passes through the load zone with the cage if on a ball, else with the shaft.
    spacings = np.ones((len(combs), 1, 1))
    spacings[FAULTS.index("ball")] = orders[FAULTS.index("cage")]
    sought = np.dstack([combs, combs[..., :2] - spacings, combs[..., :2] + spacings])
    return np.asarray(np.rint(np.abs(sought) * shaft_lines), dtype=np.intp)
