"""The papers' statistics of a waveform and of a spectrum; docs/method.md gives the formulas."""

import math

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


def time_statistics(samples: FloatArray) -> FloatArray:
    """The 15 values of TIME_STATISTICS."""
    count = len(samples)
    magnitudes = np.abs(samples)
    mean_abs = magnitudes.mean()
    maximum = samples.max()
    rms = math.sqrt(_dot(samples, samples) / count)
    square_root_mean = np.sqrt(magnitudes).mean() ** 2
    centred = samples - samples.mean()
    variance = _dot(centred, centred) / count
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
            cubes.mean(),
            _dot(squares, squares) / count,
            _dot(cubes, squares) / count,
            _dot(cubes, cubes) / count,
        ]
    )


def spectrum_statistics(spectrum: Spectrum) -> FloatArray:
    """The 14 values of SPECTRUM_STATISTICS."""
    lines, frequencies_hz = spectrum.amplitudes, spectrum.frequencies_hz
    count, total = len(lines), lines.sum()
    mean = total / count
    centred = lines - mean
    squares = centred * centred
    variance = squares.sum() / (count - 1)

    centre_hz = _ratio(_dot(frequencies_hz, lines), total)
    squared_hz = frequencies_hz * frequencies_hz
    second, fourth = _dot(squared_hz, lines), _dot(squared_hz * squared_hz, lines)
    c_factor, d_factor = math.sqrt(_ratio(second, total)), math.sqrt(_ratio(fourth, second))

    offsets_hz = frequencies_hz - centre_hz
    squared_offsets = offsets_hz * offsets_hz
    weighted = squared_offsets * lines
    spread = math.sqrt(weighted.mean())
    return np.array(
        [
            mean,
            variance,
            _ratio(_dot(squares, centred), count * variance**1.5),
            _ratio(_dot(squares, squares), count * variance**2),
            centre_hz,
            spread,
            c_factor,
            d_factor,
            _ratio(second, math.sqrt(total * fourth)),
            _ratio(spread, centre_hz),
            _ratio(_dot(weighted, offsets_hz), count * spread**3),
            _ratio(_dot(weighted, squared_offsets), count * spread**4),
            _ratio(_dot(np.sqrt(np.abs(offsets_hz)), lines), count * math.sqrt(spread)),
            _ratio(c_factor + d_factor, mean),
        ]
    )


def _dot(left: FloatArray, right: FloatArray) -> float:
    # Not `@`: BLAS wakes its threads for vectors this long, which costs more than the sum.
    return float(np.einsum("i,i", left, right))


def _ratio(above: float, below: float) -> float:
    """Silence has no shape, so its ratios are 0."""
    return above / below if below else 0.0
