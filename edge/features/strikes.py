"""What the blows at one fault's rate tell of the defect's size.

How hard they are depends on the mounting as much as on the defect. But an element rolls into a
hole before it strikes the far edge, and the time between the two is the hole's width.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from edge.features.floor import TINY, decibels, local_floor
from edge.features.signal import ENVELOPE_LOWEST, Signal
from edge.window import FloatArray

BANDS = 16
BAND_SHARE = 1 / 12  # of the signal's top
LINES_IN_BAND = 1.5  # at least, or the band could not beat at the fault's rate
RATE_TOLERANCE = 0.03
FLOOR_LINES = 32
LAGS = np.arange(-20, 8) / 80  # from the strike, in shares of the time to the next
STRIKE_FEATURES = BANDS + len(LAGS)  # for each signal

Lines = NDArray[np.complex64]  # single precision halves the time of the transforms


def strike_features(signals: Sequence[Signal], strikes_hz: Sequence[float]) -> FloatArray:
    """A row for each rate: each signal's spectrum of the blows in dB, then each one's mean
    waveform around them."""
    spectra = [
        fft.rfft(each.samples.astype(np.float32), norm="forward")[
            : len(each.spectrum.amplitudes) - 1
        ]
        for each in signals
    ]
    # The far edge is struck sharply, so the upper half of the band times it. All signals vote.
    timing = np.zeros(max(map(len, spectra)), dtype=np.complex64)
    for lines in spectra:
        power = _power_spectrum(lines[len(lines) // 2 :])
        timing[1 : len(power)] += power[1:] / (power[0].real + TINY)
    correlations = [_correlation(lines, timing[: len(lines)]) for lines in spectra]

    def row(rate: float) -> FloatArray:
        near = np.arange(int((1 - RATE_TOLERANCE) * rate), int((1 + RATE_TOLERANCE) * rate) + 2)
        line = int(near[np.abs(timing.take(near, mode="clip")).argmax()])
        blows_db = [_blows_db(lines, line) for lines in spectra]
        return np.concatenate([*blows_db, *(_waveform(each, rate) for each in correlations)])

    return np.array([row(hz / signals[0].spectrum.step_hz) for hz in strikes_hz])


def _power_spectrum(lines: Lines) -> Lines:
    """Of a band's squared envelope."""
    envelope = np.abs(fft.ifft(lines, fft.next_fast_len(2 * len(lines), real=True)))
    return np.asarray(fft.rfft(envelope**2)[: len(lines)])


def _blows_db(lines: Lines, line: int) -> FloatArray:
    """In each band, the power that swings at the fault's rate. Steady noise and tones do not."""
    top = len(lines)
    width = min(round(max(BAND_SHARE * top, LINES_IN_BAND * line)), top // 2)
    beats = np.append(
        0, np.cumsum(lines[line:] * lines[: max(top - line, 0)].conj(), dtype=complex)
    )
    firsts = np.linspace(ENVELOPE_LOWEST * top, top - width, BANDS).astype(int)
    ends = firsts + max(width - line, 0)
    return decibels(np.abs(beats.take(ends, mode="clip") - beats.take(firsts, mode="clip")))


def _correlation(lines: Lines, timing: Lines) -> FloatArray:
    """Of the whitened signal with the strikes, at four times the band's own rate."""
    shared = lines / np.sqrt(local_floor(np.abs(lines) ** 2, FLOOR_LINES)) * timing.conj()
    shared[: int(ENVELOPE_LOWEST * len(lines))] = 0
    shared /= np.sqrt(np.abs(shared) + TINY)  # or one strong harmonic would be all of it
    return np.asarray(fft.irfft(shared, fft.next_fast_len(8 * len(lines), real=True)))


def _waveform(correlation: FloatArray, rate: float) -> FloatArray:
    """`rate` is in strikes for each window. The scale is taken out."""
    places = LAGS / rate * len(correlation) % len(correlation)
    before, after = (correlation.take(places.astype(int) + n, mode="wrap") for n in (0, 1))
    around = before + places % 1 * (after - before)
    return np.asarray(around / (np.sqrt(np.mean(around**2)) + TINY))
