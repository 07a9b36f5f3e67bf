"""How loud vibration is: by band, at the shaft's orders, and as velocity.

Each function gives a row for each signal of its group.
"""

from collections.abc import Sequence

import numpy as np

from edge.features.arrays import row_dots, row_means
from edge.features.demodulation import LOWEST_CARRIER_HZ, envelopes
from edge.features.floor import TINY, block_floors, decibels
from edge.features.signal import BAND_FRACTION, SignalGroup, amplitude_spectrum, computed_once
from edge.window import FloatArray

NOISE_BANDS = 8
HANN_BANDWIDTH = 1.5  # in lines
VELOCITY_TOP_HZ = 1000
TOP_DEFECT_ORDER = 25  # an inner race's third harmonic
EDGE_SHARE = 0.02  # of a window, at each end: a strong tone rings there like an impact
KNOCK_S = 0.25  # damage gives impacts in every stretch of this length, and knocks do not


@computed_once
def noise_levels_db(group: SignalGroup) -> FloatArray:
    """The noise density under the tones in each band."""
    return _densities_db(group.power, group.step_hz)


def steady_noise_db(group: SignalGroup) -> FloatArray:
    """The same between knocks: of the window's quarters, the second quietest in each band."""
    rows, count = group.samples.shape
    quarters = group.samples[:, : count // 4 * 4].astype(np.float32).reshape(rows, 4, -1)
    spectrum = amplitude_spectrum(quarters, group.rate_hz, BAND_FRACTION)
    return np.sort(_densities_db(np.square(spectrum.amplitudes), spectrum.step_hz), axis=1)[:, 1]


def _densities_db(power: FloatArray, step_hz: float) -> FloatArray:
    bands = _in_bands(power)
    # A floor is taken in four parts, so that one steep resonance does not slip past the median.
    parts = 4 if bands.shape[-1] >= 64 else 1
    width = bands.shape[-1] // parts
    floors = block_floors(bands[..., : width * parts], width)
    return row_means(decibels(floors / (2 * HANN_BANDWIDTH * step_hz)))


@computed_once
def band_powers(group: SignalGroup) -> FloatArray:
    """In each band, with its tones."""
    return _band_sums(group.power)


def toneless_powers(group: SignalGroup) -> FloatArray:
    """In each band. Unlike its floor, this also holds a narrow resonance or a smeared peak."""
    return _band_sums(group.toneless_power)


def stray_powers(group: SignalGroup, shafts_hz: Sequence[float]) -> FloatArray:
    """In each band, the tones where a defect's harmonics may lie, but no shaft's do. A tenth of
    the noise comes with them, so that a band with none has a level too."""
    rows, lines = group.tone_skirts
    hz = lines * group.step_hz
    # The shafts and the supply dominate the lowest band.
    top_hz = max(TOP_DEFECT_ORDER * shafts_hz[0], LOWEST_CARRIER_HZ)
    is_stray = (hz > group.top_hz / NOISE_BANDS) & (hz < top_hz)
    for shaft_hz in shafts_hz:
        off_hz = abs(hz - shaft_hz * np.rint(hz / shaft_hz))
        is_stray &= off_hz > 2 * group.step_hz + 0.002 * hz
    power, stray = 0.1 * group.toneless_power, (rows[is_stray], lines[is_stray])
    power[stray] = group.power[stray]
    return _band_sums(power)


def _band_sums(power: FloatArray) -> FloatArray:
    return np.asarray(_in_bands(power).sum(axis=-1) / (2 * HANN_BANDWIDTH))


def _in_bands(power: FloatArray) -> FloatArray:
    width = (power.shape[-1] - 1) // NOISE_BANDS
    return power[..., 1 : 1 + width * NOISE_BANDS].reshape(*power.shape[:-1], NOISE_BANDS, width)


def tone_powers(group: SignalGroup, tones_hz: Sequence[float], error_hz: float = 0) -> FloatArray:
    """Of the tone at each of these frequencies. One above the band has none."""
    reach_hz = error_hz + group.step_hz
    firsts, lasts = np.rint(np.add.outer([-reach_hz, reach_hz], tones_hz) / group.step_hz)
    power = group.power[:, : int(lasts.max()) + 1]
    lines = np.arange(power.shape[1], dtype=np.float64)[:, None]
    return np.asarray(power @ ((firsts <= lines) & (lines <= lasts)) / (2 * HANN_BANDWIDTH))


def kurtosis(group: SignalGroup) -> FloatArray:
    squares, count = np.square(group.samples), group.samples.shape[1]
    return np.asarray(row_dots(squares, squares) / (count * group.rms**4 + TINY**2))


def impulsiveness(group: SignalGroup) -> FloatArray:
    """The envelope's kurtosis over that of smooth noise, in the band that has most. The columns:
    in the whole window, without its ends, and in its usual part, which one knock does not lift."""
    powers = envelopes(group).astype(np.float64)
    powers *= powers
    count = powers.shape[-1]
    edge = round(EDGE_SHARE * count)
    parts = max(round(1 / group.step_hz / KNOCK_S), 1)
    in_parts = powers[..., : count // parts * parts].reshape(*powers.shape[:2], parts, -1)

    def ratios(rows: FloatArray) -> FloatArray:
        sums = rows.sum(axis=-1)
        return np.asarray(rows.shape[-1] * row_dots(rows, rows) / (2 * sums * sums + TINY))

    usual = np.sort(ratios(in_parts))[..., (parts - 1) // 2]
    by_band = np.array([ratios(powers), ratios(powers[..., edge : count - edge]), usual])
    return np.asarray(by_band.max(axis=-1).T)


def velocity_rms(group: SignalGroup, rpm: float | None) -> FloatArray:
    """From 10 Hz, or 2 Hz under 600 rpm, to 1 kHz; in the signal's unit times seconds."""
    low_hz = 2 if rpm and rpm < 600 else 10
    # The lowest line is left out: it holds leakage from drift, which integration would inflate.
    first = max(round(low_hz / group.step_hz), 2)
    power = group.power[:, first : round(VELOCITY_TOP_HZ / group.step_hz) + 1]
    radians_per_s = 2 * np.pi * group.step_hz * np.arange(first, first + power.shape[1])
    return np.sqrt(power @ (1 / radians_per_s**2) / (2 * HANN_BANDWIDTH))
