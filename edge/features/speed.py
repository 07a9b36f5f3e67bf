"""Shaft speed from vibration, and supply frequency from stator current."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edge.features.floor import TINY
from edge.features.signal import Signal, Spectrum

SEARCH_FRACTION = 0.09  # a stated speed may be this far off
UNCONFIRMED_FRACTION = 0.025  # a larger correction needs a second shaft harmonic
CLEAR_RATIO = 5.6  # a line's amplitude over the floor: 15 dB
CONFIRMING_RATIO = 3.2
FINEST_ERROR = 0.005
MAINS_HZ = (50, 60)
SUPPLY_SHARE = 0.5  # of a running motor's current, by power, that is in one line


@dataclass(frozen=True)
class Peak:
    hz: float
    ratio: float  # of its amplitude to the floor around it


def refine_shaft_hz(vibrations: Iterable[Signal], stated_hz: float) -> float:
    """The clearest shaft line near the stated speed, or that speed if none is clear.

    Higher harmonics only confirm it: bearing lines lie too close to them to be told apart.
    """
    spectra = [signal.spectrum for signal in vibrations]
    peaks = [p for s in spectra for p in _peaks(s, stated_hz, SEARCH_FRACTION * stated_hz)]
    for peak in sorted(peaks, key=lambda peak: -peak.ratio):
        step_hz = spectra[0].step_hz
        error_hz = step_hz / peak.ratio
        if peak.ratio < CLEAR_RATIO or error_hz > FINEST_ERROR * stated_hz:
            break
        if any(abs(peak.hz - mains_hz) < 0.1 + error_hz for mains_hz in MAINS_HZ):
            continue
        if abs(peak.hz / stated_hz - 1) < UNCONFIRMED_FRACTION or any(
            other.ratio > CONFIRMING_RATIO
            for spectrum in spectra
            for k in (2, 3)
            for other in _peaks(spectrum, k * peak.hz, 0.01 * k * peak.hz)
        ):
            return peak.hz
    return stated_hz


def supply_hz(current: Signal) -> float | None:
    """None if no one line holds the current, as when the motor is off."""
    power = current.spectrum.amplitudes**2
    line = int(power[:-1].argmax())
    if line < 2 or power[line - 2 : line + 3].sum() <= SUPPLY_SHARE * power.sum():
        return None
    return _centre_hz(current.spectrum, line)


def _peaks(spectrum: Spectrum, centre_hz: float, within_hz: float) -> Iterator[Peak]:
    lines = spectrum.amplitudes
    first = max(round((centre_hz - within_hz) / spectrum.step_hz), 2)
    last = min(round((centre_hz + within_hz) / spectrum.step_hz), len(lines) - 2)
    if first > last:
        return
    around = np.sort(lines[max(first - 20, 1) : last + 20])
    for line in range(first, last + 1):
        if lines[line - 1] < lines[line] >= lines[line + 1]:
            hz = _centre_hz(spectrum, line)
            if abs(hz - centre_hz) <= within_hz:
                yield Peak(hz, float(lines[line] / (around[len(around) // 2] + TINY)))


def _centre_hz(spectrum: Spectrum, line: int) -> float:
    """Where between lines a tone lies. This is exact for one tone under a Hann window."""
    below, top, above = spectrum.amplitudes[line - 1 : line + 2]
    return float(line + 2 * (above - below) / (below + 2 * top + above)) * spectrum.step_hz
