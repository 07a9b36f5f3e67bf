"""The papers' statistics of a waveform and of a spectrum; docs/method.md gives the formulas."""

import math
from functools import lru_cache

import numpy as np

from edge.features.signal import Spectrum
from edge.window import FloatArray

TIME_STATISTICS = (
    "mean_abs", "maximum", "rms", "square_root_mean", "deviation", "variance", "rms_shape",
    "srm_shape", "crest", "latitude", "impulse", "skewness", "kurtosis", "moment_5", "moment_6",
)  # fmt: skip
SPECTRUM_STATISTICS = (
    "mean", "variance", "skewness", "kurtosis", "centre_hz", "spread", "c_factor", "d_factor",
    "e_factor", "g_factor", "frequency_skewness", "frequency_kurtosis", "h_factor", "j_factor",
)  # fmt: skip
POWERS: FloatArray = np.array([0.0, 1, 2, 4])  # of frequency, in a spectrum's moments


def time_statistics(samples: FloatArray) -> FloatArray:
    """The 15 values of TIME_STATISTICS."""
    count = len(samples)
    magnitudes = np.abs(samples)
    mean_abs = float(magnitudes.sum()) / count
    maximum = float(samples.max())
    rms = math.sqrt(samples @ samples / count)
    square_root_mean = (float(np.sqrt(magnitudes).sum()) / count) ** 2
    centred = samples - samples.sum() / count
    variance = float(centred @ centred) / count
    deviation = math.sqrt(variance)
    standard = centred * _ratio(1, deviation)
    squares = standard * standard
    cubes = squares * standard
    return np.array(
        [
            mean_abs,
            maximum,
            rms,
            square_root_mean,
            deviation,
            variance,
            _ratio(rms, mean_abs),
            _ratio(square_root_mean, mean_abs),
            _ratio(maximum, rms),
            _ratio(maximum, square_root_mean),
            _ratio(maximum, mean_abs),
            squares @ standard / count,
            squares @ squares / count,
            cubes @ squares / count,
            cubes @ cubes / count,
        ]
    )


def spectrum_statistics(spectrum: Spectrum) -> FloatArray:
    """The 14 values of SPECTRUM_STATISTICS."""
    lines, count = spectrum.amplitudes, len(spectrum.amplitudes)
    numbers, step_hz = _line_numbers(count), spectrum.step_hz
    total, first, second, fourth = (numbers @ lines * step_hz**POWERS).tolist()
    mean = total / count
    centred = lines - mean
    squares = centred * centred
    variance = float(centred @ centred) / (count - 1)

    centre_hz = _ratio(first, total)
    c_factor, d_factor = math.sqrt(_ratio(second, total)), math.sqrt(_ratio(fourth, second))
    offsets_hz = numbers[1] * step_hz - centre_hz
    squared_offsets = offsets_hz * offsets_hz
    weighted = squared_offsets * lines
    spread = math.sqrt(squared_offsets @ lines / count)
    return np.array(
        [
            mean,
            variance,
            _ratio(squares @ centred, count * variance**1.5),
            _ratio(squares @ squares, count * variance**2),
            centre_hz,
            spread,
            c_factor,
            d_factor,
            _ratio(second, math.sqrt(total * fourth)),
            _ratio(spread, centre_hz),
            _ratio(weighted @ offsets_hz, count * spread**3),
            _ratio(weighted @ squared_offsets, count * spread**4),
            _ratio(np.sqrt(np.abs(offsets_hz)) @ lines, count * math.sqrt(spread)),
            _ratio(c_factor + d_factor, mean),
        ]
    )


@lru_cache(maxsize=8)
def _line_numbers(count: int) -> FloatArray:
    """A row for each of POWERS."""
    return np.asarray(np.arange(count) ** POWERS[:, None])


def _ratio(above: float, below: float) -> float:
    """Silence has no shape, so its ratios are 0."""
    return above / below if below else 0.0
