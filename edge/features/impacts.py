"""What the impacts at one fault's rate tell of the defect's size.

How hard they are depends on the mounting as much as on the defect. But an element rolls into a
hole before it hits the far edge, and the time between the two is the hole's width.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from edge.features.arrays import row_means
from edge.features.floor import TINY, decibels, local_floor
from edge.features.signal import ENVELOPE_LOWEST, Signal, unit_phasors
from edge.window import FloatArray

BANDS = 16
BAND_SHARE = 1 / 12  # of the signal's top
LINES_IN_BAND = 1.5  # at least, or the band could not beat at the fault's rate
RATE_TOLERANCE = 0.03
FLOOR_LINES = 32
BLOCK_LINES = 48
LAGS = np.arange(-20, 8) / 80  # from the impact, in shares of the time to the next
IMPACT_FEATURES = BANDS + len(LAGS)  # for each signal

Lines = NDArray[np.complex64]  # single precision halves the time of the transforms


def impact_features(signals: Sequence[Signal], impacts_hz: Sequence[float]) -> FloatArray:
    """A row for each rate: each signal's spectrum of the impacts in dB, then each one's mean
    waveform around them."""
    spectra = [each.lines[:-2].astype(np.complex64) for each in signals]
    timing = _timing(spectra)
    rates = np.divide(impacts_hz, signals[0].spectrum.step_hz)
    found = [_strongest_near(rate, timing) for rate in rates.tolist()]
    beats_db = [_beats_db(lines, found) for lines in spectra]
    return np.concatenate([*beats_db, *_waveforms(_shared(spectra, timing), rates)], axis=1)


def _strongest_near(rate: float, timing: Lines) -> int:
    near = np.arange(int((1 - RATE_TOLERANCE) * rate), int((1 + RATE_TOLERANCE) * rate) + 2)
    return int(near[np.abs(timing.take(near, mode="clip")).argmax()])


def _timing(spectra: Sequence[Lines]) -> Lines:
    """The spectrum of the impacts. The far edge is hit sharply, so the squared envelope of the
    upper half of the band times it. All signals have an equal vote."""
    count = max(map(len, spectra))
    half = count - count // 2
    bands = np.zeros((len(spectra), fft.next_fast_len(2 * half, real=True)), dtype=np.complex64)
    for band, lines in zip(bands, spectra, strict=True):
        upper = lines[len(lines) // 2 :]
        band[: len(upper)] = upper
    powers = np.square(np.abs(fft.ifft(bands, overwrite_x=True)))
    timing = np.zeros(count, dtype=np.complex64)
    timing[1:half] = fft.rfft(1 / (powers.sum(axis=1) + TINY) @ powers)[1:half]
    return timing


def _beats_db(lines: Lines, rates: Sequence[int]) -> FloatArray:
    """In each band, the power that swings at each rate. Steady noise and tones do not."""
    conjugates, rows = lines.conj(), []
    for rate in rates:
        beats = np.zeros(len(lines) + 1, dtype=np.complex64)
        np.multiply(lines[rate:], conjugates[: -rate or None], out=beats[: -rate - 1])
        rows.append(np.add.reduceat(beats, _band_edges(len(lines), rate))[::2])
    return decibels(np.abs(rows).astype(np.float64))


@lru_cache(maxsize=32)
def _band_edges(top: int, rate: int) -> NDArray[np.intp]:
    """Each band's first line, then the first that has no partner in it. A band with no such pair
    points at the zero after the last line."""
    width = min(round(max(BAND_SHARE * top, LINES_IN_BAND * rate)), top // 2)
    firsts = np.linspace(ENVELOPE_LOWEST * top, top - width, BANDS).astype(int)
    edges = np.column_stack([firsts, firsts + width - rate]).ravel()
    return edges if width > rate else np.full_like(edges, top)


def _shared(spectra: Sequence[Lines], timing: Lines) -> Lines:
    """Each whitened signal's cross spectrum with the impacts, in blocks of lines."""
    top = (len(timing) + 1) // 2  # the envelope of half of the band has no lines beyond that
    shared = np.zeros((len(spectra), top + -top % BLOCK_LINES), dtype=np.complex64)
    for row, lines in zip(shared, spectra, strict=True):
        heard = slice(int(ENVELOPE_LOWEST * len(lines)), min(top, len(lines)))
        floor = local_floor(np.square(np.abs(lines[: top + 2 * FLOOR_LINES])), FLOOR_LINES)
        row[heard] = lines[heard] * timing[heard].conj() * (1 / np.sqrt(floor[heard]))
    shared *= 1 / np.sqrt(np.abs(shared) + TINY)  # or one strong harmonic would be all of it
    return shared.reshape(len(spectra), -1, BLOCK_LINES)


def _waveforms(shared: Lines, rates: FloatArray) -> FloatArray:
    """The correlation at LAGS, by signal and rate, with its scale taken out. The rates are in
    impacts for each window.

    So few points need no whole transform. A line turns as its block does, and as it does in it.
    """
    lags = (LAGS / rates[:, None]).ravel()
    within = unit_phasors(np.outer(np.arange(BLOCK_LINES), lags))
    blocks = unit_phasors(np.outer(np.arange(shared.shape[1]) * BLOCK_LINES, lags))
    around = (shared @ within * blocks).real.sum(axis=1, dtype=np.float64)
    around = around.reshape(len(shared), len(rates), len(LAGS))
    powers = row_means(np.square(around))[..., None]
    return np.asarray(around / (np.sqrt(powers) + TINY))
