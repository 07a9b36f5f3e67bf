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

Lines = NDArray[np.complex128]


def strike_features(signals: Sequence[Signal], strike_hz: float) -> FloatArray:
    """Each signal's spectrum of the blows in dB, then each one's mean waveform around them."""
    spectra = [fft.rfft(each.samples, norm="forward") for each in signals]
    tops = [int(each.top_hz * len(each.samples) / each.rate_hz) for each in signals]
    step_hz = signals[0].rate_hz / len(signals[0].samples)
    # The far edge is struck sharply, so the upper half of the band times it. All signals vote.
    timing = np.zeros(max(tops), dtype=np.complex128)
    for lines, top in zip(spectra, tops, strict=True):
        power = _power_spectrum(lines[top // 2 : top])
        timing[1 : len(power)] += power[1:] / (power[0].real + TINY)
    rate = strike_hz / step_hz
    near = np.arange(int((1 - RATE_TOLERANCE) * rate), int((1 + RATE_TOLERANCE) * rate) + 2)
    line = int(near[np.abs(timing.take(near, mode="clip")).argmax()])
    own = [lines[:top] for lines, top in zip(spectra, tops, strict=True)]
    return np.concatenate(
        [_blows_db(lines, line) for lines in own]
        + [_waveform(lines, timing[: len(lines)], rate) for lines in own]
    )


def _power_spectrum(lines: Lines) -> Lines:
    """Of a band's squared envelope."""
    envelope = np.abs(fft.ifft(lines, fft.next_fast_len(2 * len(lines), real=True)))
    return np.asarray(fft.rfft(envelope**2)[: len(lines)])


def _blows_db(lines: Lines, line: int) -> FloatArray:
    """In each band, the power that swings at the fault's rate. Steady noise and tones do not."""
    top = len(lines)
    width = min(round(max(BAND_SHARE * top, LINES_IN_BAND * line)), top // 2)
    beats = np.append(0, np.cumsum(lines[line:] * lines[: max(top - line, 0)].conj()))
    firsts = np.linspace(ENVELOPE_LOWEST * top, top - width, BANDS).astype(int)
    ends = firsts + max(width - line, 0)
    return decibels(np.abs(beats.take(ends, mode="clip") - beats.take(firsts, mode="clip")))


def _waveform(lines: Lines, timing: Lines, rate: float) -> FloatArray:
    """The whitened signal, correlated with the strikes. Its scale is taken out."""
    shared = lines / np.sqrt(local_floor(np.abs(lines) ** 2, FLOOR_LINES)) * timing.conj()
    shared[: int(ENVELOPE_LOWEST * len(lines))] = 0
    shared /= np.sqrt(np.abs(shared) + TINY)  # or one strong harmonic would be all of it
    count = fft.next_fast_len(8 * len(lines), real=True)
    around = np.interp(LAGS / rate * count % count, np.arange(count), fft.irfft(shared, count))
    return np.asarray(around / (np.sqrt(np.mean(around**2)) + TINY))
