"""The envelope domain: how far the fault lines stand above the floor around them.

These are ratios at shaft orders, so they change little with gain, speed or mounting.
"""

import numpy as np

from edge.features.signal import Signal, Spectrum, amplitude_spectrum
from edge.window import FloatArray

FAULTS = ("outer_race", "inner_race", "ball", "cage")
HARMONICS = np.arange(1, 4)
SLIPS = np.linspace(0.975, 1.025, 41)
BANDS = ((0.1, 0.25), (0.25, 0.5), (0.5, 1.0), (0.1, 1.0))  # fractions of the signal's top
FLOOR_LINES = 32

ENVELOPE_FEATURES = (
    *(f"{fault}_{part}" for fault in FAULTS for part in ("1x", "2x", "3x", "comb", "sidebands")),
    "shaft_1x",
    "shaft_2x",
)


def vibration_modulation(signal: Signal) -> Spectrum:
    """The prominence of each envelope line, in whichever band shows it best."""
    spectra = []
    for low, high in BANDS:
        envelope = signal.envelope(low * signal.top_hz, high * signal.top_hz)
        samples = envelope.samples - envelope.samples.mean()
        spectra.append(prominence(amplitude_spectrum(samples, envelope.rate_hz, 0.25)))
    best = np.ones(max(map(len, spectra)))
    for lines in spectra:
        np.maximum(best[: len(lines)], lines, out=best[: len(lines)])
    return Spectrum(best, signal.spectrum.step_hz)


def current_modulation(signal: Signal) -> Spectrum:
    """The prominence of each pair of sidebands, by its distance from the supply line."""
    lines = prominence(signal.spectrum)
    supply = int(signal.spectrum.amplitudes.argmax())
    distance = np.arange(len(lines) - supply)
    pairs = np.sqrt(lines[supply + distance] * lines[np.abs(supply - distance)])
    return Spectrum(pairs, signal.spectrum.step_hz)


def prominence(spectrum: Spectrum) -> FloatArray:
    """Each line over the median of its neighbourhood, and at least 1."""
    lines = spectrum.amplitudes
    width = min(FLOOR_LINES, len(lines))
    blocks = lines[: len(lines) // width * width].reshape(-1, width)
    medians = np.sort(blocks, axis=1)[:, width // 2]
    floor = np.interp(np.arange(len(lines)), (np.arange(len(blocks)) + 0.5) * width, medians)
    ratios: FloatArray = np.divide(lines, floor, out=np.ones_like(lines), where=floor > 0)
    return np.maximum(ratios, 1)


def envelope_features(
    modulation: Spectrum, fault_orders: dict[str, float], shaft_hz: float
) -> FloatArray:
    """The values of ENVELOPE_FEATURES, in dB."""
    levels_db = 20 * np.log10(modulation.amplitudes)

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
