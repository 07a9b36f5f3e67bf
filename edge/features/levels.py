"""How loud a vibration signal is: by band, at the shaft's lines, and as velocity."""

import numpy as np

from edge.features.floor import TINY, block_floors, decibels, local_floor
from edge.features.frequencies import MAINS_HZ
from edge.features.signal import TONE_FLOOR_LINES, TONE_RATIO, Signal
from edge.window import FloatArray

NOISE_BANDS = 8
HANN_BANDWIDTH = 1.5  # in lines
VELOCITY_TOP_HZ = 1000
FLAT_DB = 5
HUM_TOP_HZ = 450


def noise_levels_db(signal: Signal) -> FloatArray:
    """Noise density under the tones in each band."""
    spectrum = signal.spectrum
    power = spectrum.amplitudes[1:] ** 2 / (2 * HANN_BANDWIDTH)
    width = len(power) // NOISE_BANDS
    bands = power[: width * NOISE_BANDS].reshape(NOISE_BANDS, width)
    # A floor is taken in four parts, so that one steep resonance does not slip past the median.
    parts = 4 if width >= 64 else 1
    floors = block_floors(bands[:, : width // parts * parts].ravel(), width // parts)
    densities_db = decibels(floors / spectrum.step_hz)
    return np.asarray(densities_db.reshape(NOISE_BANDS, parts).mean(axis=1))


def steady_noise_db(signal: Signal) -> FloatArray:
    """The same between knocks: of the window's quarters, the second quietest in each band."""
    quarters = signal.samples[: len(signal.samples) // 4 * 4].reshape(4, -1)
    levels_db = [noise_levels_db(Signal(each, signal.rate_hz)) for each in quarters]
    return np.asarray(np.sort(levels_db, axis=0)[1])


def band_powers_db(signal: Signal) -> FloatArray:
    """Tones and all: the power above the lowest band, then that in it."""
    power = signal.spectrum.amplitudes[1:] ** 2 / (2 * HANN_BANDWIDTH)
    width = len(power) // NOISE_BANDS
    return decibels(np.array([power[width : width * NOISE_BANDS].sum(), power[:width].sum()]))


def shaft_level_db(signal: Signal, shaft_hz: float, harmonics: tuple[float, ...]) -> float:
    spectrum = signal.spectrum
    lines = [spectrum.near(k * shaft_hz, 0.01 * shaft_hz + spectrum.step_hz) for k in harmonics]
    return float(decibels(sum(each @ each for each in lines) / (2 * HANN_BANDWIDTH)))


def tone_db(signal: Signal, hz: float) -> float:
    lines = signal.spectrum.near(hz, signal.spectrum.step_hz)
    return float(decibels(lines @ lines / (2 * HANN_BANDWIDTH)))


def rms(signal: Signal) -> float:
    return float(np.sqrt(signal.samples @ signal.samples / len(signal.samples)))


def kurtosis(signal: Signal) -> float:
    squares = signal.samples**2
    return float(len(squares) * (squares @ squares) / (squares.sum() ** 2 + TINY**2))


def velocity_rms(signal: Signal, rpm: float | None) -> float:
    """From 10 Hz, or 2 Hz under 600 rpm, to 1 kHz; in the signal's unit times seconds."""
    spectrum = signal.spectrum
    low_hz = 2 if rpm and rpm < 600 else 10
    # The lowest line is left out: it holds leakage from drift, which integration would inflate.
    first = max(round(low_hz / spectrum.step_hz), 2)
    band = slice(first, round(VELOCITY_TOP_HZ / spectrum.step_hz) + 1)
    velocities = spectrum.amplitudes[band] / (2 * np.pi * spectrum.frequencies_hz[band])
    return float(np.sqrt(velocities @ velocities / (2 * HANN_BANDWIDTH)))


def is_plain_noise(signal: Signal) -> bool:
    """No resonance and no tone but mains hum: what a sensor gives when nothing turns."""
    spectrum = signal.spectrum
    power = spectrum.amplitudes**2
    chance_db = 25 / (len(power) / NOISE_BANDS) ** 0.5
    if np.ptp(noise_levels_db(signal)[: NOISE_BANDS - 1]) > FLAT_DB + chance_db:
        return False
    is_peak = (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
    tones_hz = spectrum.frequencies_hz[
        is_peak & (power > TONE_RATIO * local_floor(power, TONE_FLOOR_LINES))
    ]
    reach_hz = spectrum.step_hz / 2 + 1
    return bool((tones_hz < HUM_TOP_HZ).all()) and any(
        ((tones_hz + reach_hz) % hz <= 2 * reach_hz).all() for hz in MAINS_HZ
    )
