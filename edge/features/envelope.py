"""The envelope domain: how far the fault lines stand above the floor around them.

These are ratios at shaft orders, so they change little with gain, speed or mounting.
"""

import numpy as np

from edge.features.floor import over_floor
from edge.features.signal import Signal, Spectrum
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
    ratios = over_floor(signal.envelope_power, 2 * FLOOR_LINES).mean(axis=0, dtype=np.float64)
    return Spectrum(np.sqrt(ratios), signal.spectrum.step_hz / 2)


def current_modulation(signal: Signal) -> Spectrum:
    """Each pair of sidebands over its floor, by its distance from the supply line."""
    power = signal.spectrum.amplitudes**2
    ratios = over_floor(power, FLOOR_LINES)
    supply = int(power.argmax())
    distance = np.arange(len(power) - supply)
    pairs = np.sqrt(ratios[supply + distance] * ratios[np.abs(supply - distance)])
    return Spectrum(np.sqrt(pairs), signal.spectrum.step_hz)


def envelope_features(
    modulation: Spectrum, fault_orders: dict[str, float], shaft_hz: float
) -> FloatArray:
    """The values of ENVELOPE_FEATURES, in dB; what lies under the floor counts as 0."""
    levels_db = 20 * np.log10(np.maximum(modulation.amplitudes, 1))

    def at(orders: FloatArray) -> FloatArray:
        lines = np.rint(np.abs(orders) * (shaft_hz / modulation.step_hz)).astype(int)
        return np.where(lines < len(levels_db), levels_db.take(lines, mode="clip"), 0.0)

    values = []
    for fault in FAULTS:
        # Slip moves all harmonics together, so one slip must fit them all.
        combs = fault_orders[fault] * SLIPS[:, None] * HARMONICS
        comb = combs[at(combs).sum(axis=1).argmax()]
        # A defect passes through the load zone with the cage if on a ball, else with the shaft.
        spacing = fault_orders["cage"] if fault == "ball" else 1.0
        sidebands = np.concatenate([comb[:2] - spacing, comb[:2] + spacing])
        harmonics_db = at(comb)
        values += [*harmonics_db, harmonics_db.mean(), at(sidebands).mean()]
    return np.array([*values, *at(SLIPS[:, None] * HARMONICS[:2]).max(axis=0)])
