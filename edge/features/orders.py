"""Modulation spectra on one grid of shaft orders, so that windows can be averaged and compared.

Each value is power over the local noise floor: 1 where there is no line, whatever the gain.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from edge.features.floor import TINY, local_floor
from edge.features.levels import rms
from edge.features.signal import Signal
from edge.window import FloatArray

# Stored baselines are laid out on this grid. Its steps are equal ratios, so slip is a shift.
STEP = 1.0025
ORDERS: FloatArray = 0.25 * STEP ** np.arange(2320, dtype=np.float64)

BANDS = 4
LOWEST_FRACTION = 0.1  # of the signal's top; shaft harmonics rule below it
BAND_HZ = 1200
FLOOR_LINES = 32
FLOOR_ORDERS = 3


def place_of(orders: FloatArray) -> NDArray[np.intp]:
    """The nearest index into ORDERS, which may lie outside it."""
    steps = np.log(np.maximum(orders, TINY) / ORDERS[0]) / np.log(STEP)
    return np.asarray(np.rint(steps), dtype=np.intp)


def band_hz(signal: Signal) -> float:
    """A band's width, which is also the fastest modulation that it can carry."""
    return min(max(BAND_HZ, 0.3 * signal.top_hz), 0.6 * signal.top_hz)


def band_envelopes(signal: Signal) -> NDArray[np.float32]:
    """A row for each band, on any scale. They overlap, so that no resonance falls between two.

    Single precision halves the time of the transforms, which are most of a window's cost.
    """
    step_hz = signal.spectrum.step_hz
    width_hz = band_hz(signal)
    width = round(width_hz / step_hz)
    lines = fft.rfft((signal.samples / (rms(signal) + TINY)).astype(np.float32))
    lows_hz = np.linspace(LOWEST_FRACTION * signal.top_hz, signal.top_hz - width_hz, BANDS)
    bands = [lines[first : first + width] for first in np.rint(lows_hz / step_hz).astype(int)]
    return np.asarray(np.abs(fft.ifft(np.array(bands), fft.next_fast_len(2 * width, real=True))))


def impulsiveness(envelopes: NDArray[np.float32]) -> float:
    """Kurtosis of the band that has most, over that of smooth noise."""
    powers = envelopes.astype(np.float64) ** 2
    return max(float(len(p) * (p @ p) / (2 * p.sum() ** 2 + TINY)) for p in powers)


def envelope_orders(
    signal: Signal, envelopes: NDArray[np.float32], shaft_hz: float, supply_hz: float | None
) -> FloatArray:
    """The mean of the bands' envelope spectra."""
    step_hz = signal.spectrum.step_hz / 2  # padded, so that a line between two loses little
    count = envelopes.shape[1]
    swings = (envelopes - envelopes.mean(axis=1, keepdims=True)) * _hann(count)
    power = np.abs(fft.rfft(swings, 2 * count)) ** 2
    ratios = power / local_floor(power, 2 * _floor_lines(signal, shaft_hz))
    pooled = ratios.sum(axis=0).astype(np.float64) / BANDS
    if supply_hz:  # magnetic forces beat at twice the supply frequency
        _blank_harmonics(pooled, 2 * supply_hz / step_hz, within=2)
    return _on_grid(pooled, step_hz / shaft_hz)


def sideband_orders(current: Signal, shaft_hz: float, supply_hz: float) -> FloatArray:
    """Each pair of the supply line's sidebands, by its distance from that line."""
    spectrum = current.spectrum
    power = spectrum.amplitudes**2
    ratios = power / local_floor(power, _floor_lines(current, shaft_hz))
    supply = supply_hz / spectrum.step_hz
    lines, distances = np.arange(len(ratios)), np.arange(0, len(ratios) / 2, 0.5)
    upper = np.interp(supply + distances, lines, ratios)
    lower = np.interp(np.abs(supply - distances), lines, ratios)
    pairs = np.sqrt(upper * lower)
    _blank_harmonics(pairs, 2 * supply, within=4)
    return _on_grid(pairs, spectrum.step_hz / 2 / shaft_hz)


@lru_cache(maxsize=16)
def _hann(count: int) -> NDArray[np.float32]:
    return np.hanning(count).astype(np.float32)


def _floor_lines(signal: Signal, shaft_hz: float) -> int:
    return max(FLOOR_LINES, round(FLOOR_ORDERS * shaft_hz / signal.spectrum.step_hz))


def _blank_harmonics(ratios: FloatArray, spacing: float, within: float) -> None:
    beyond = (np.arange(len(ratios)) + within) / spacing
    ratios[beyond - np.floor(beyond) <= 2 * within / spacing] = 1


def _on_grid(ratios: FloatArray, step_orders: float) -> FloatArray:
    """Where the grid is coarser than the spectrum, each cell takes its highest line."""
    places = ORDERS[: np.searchsorted(ORDERS, (len(ratios) - 1) * step_orders)] / step_orders
    below = places.astype(np.intp).clip(max=len(ratios) - 2)
    cells = np.ones(len(ORDERS))
    cells[: len(places)] = ratios[below] + (places - below) * (ratios[below + 1] - ratios[below])
    coarse = int(np.searchsorted(places, 1 / (STEP - 1)))
    if coarse < len(places):
        edges = np.ceil(places[coarse:] / STEP**0.5).astype(np.intp)
        cells[coarse : len(places) - 1] = np.maximum.reduceat(ratios, edges)[:-1]
    return cells
