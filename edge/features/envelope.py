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
    amplitudes = np.append(modulation.amplitudes, 1)  # what a line beyond the spectrum reads

    def at(orders: FloatArray) -> FloatArray:
        lines = np.rint(np.abs(orders) * (shaft_hz / modulation.step_hz)).astype(int)
        return np.asarray(20 * np.log10(np.maximum(amplitudes.take(lines, mode="clip"), 1)))

    # Slip moves all harmonics together, so one slip must fit them all.
    orders = np.array([fault_orders[fault] for fault in FAULTS])
    slips = SLIPS[at(orders[:, None, None] * SLIPS[:, None] * HARMONICS).sum(axis=2).argmax(axis=1)]
    combs = (orders * slips)[:, None] * HARMONICS
    # A defect passes through the load zone with the cage if on a ball, else with the shaft.
    spacings = np.array([[fault_orders["cage"] if fault == "ball" else 1.0] for fault in FAULTS])
    sidebands_db = at(np.hstack([combs[:, :2] - spacings, combs[:, :2] + spacings]))
    harmonics_db = at(combs)
    by_fault = np.column_stack([harmonics_db, harmonics_db.mean(axis=1), sidebands_db.mean(axis=1)])
    return np.append(by_fault, at(SLIPS[:, None] * HARMONICS[:2]).max(axis=0))
