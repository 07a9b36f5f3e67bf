"""Mains hum that a vibration sensor's cable picks up."""

import numpy as np
from numpy.typing import ArrayLike

from edge.features.floor import TINY
from edge.features.frequencies import (
    CLEAR_RATIO,
    GRID_DRIFT_HZ,
    MAINS_HZ,
    SEARCH_FRACTION,
    measure_shaft_hz,
    peaks_near,
)
from edge.features.signal import Signal, unit_phasors
from edge.window import FloatArray

HUM_HARMONICS = np.arange(1, 8)  # higher ones add little to the velocity
RESOLVED_LINES = 0.25  # two steady tones that lie closer than this cannot be told apart
FIT_NOISE = 3.5  # so many times the noise comes through a fit of two tones that lie so close
FIT_ERROR = 0.1  # and so much of a shaft's peak, as its speed is never quite steady
COARSEST_STEP_HZ = 2  # a shorter window cannot tell the mains from a motor's shaft


def without_hum(vibration: Signal, shaft_hz: float) -> Signal:
    """Without the mains hum that its cable picks up, which is no movement of the machine.

    It is the same signal if there is none, or if what looks like hum may be the shaft's own.
    """
    mains_hz = _hum_hz(vibration)
    if not mains_hz:
        return vibration
    phasors = np.array([_phasor(vibration, k * mains_hz) for k in HUM_HARMONICS])
    # Hum leads with an odd harmonic. More than that at an even one is a motor's magnetic pull.
    phasors *= np.minimum(np.abs(phasors[::2]).max() / (np.abs(phasors) + TINY), 1)
    count = len(vibration.samples)
    turns = mains_hz * (np.arange(count, dtype=np.float64) - count / 2) / vibration.rate_hz
    hum = np.polyval([*phasors[::-1], 0], unit_phasors(turns)).real
    rest = Signal(vibration.samples - hum, vibration.rate_hz)

    measured_hz = measure_shaft_hz([rest], shaft_hz)
    if abs(mains_hz / shaft_hz - 1) <= SEARCH_FRACTION:
        # A drive can turn a shaft at just the mains frequency. Then no peak of its own is left.
        speeds_hz = [measured_hz or mains_hz, shaft_hz]
    else:  # what was taken out may be the harmonic that confirms the speed
        speeds_hz = [measured_hz or measure_shaft_hz([vibration], shaft_hz) or shaft_hz]
    apart_hz = min(abs(mains_hz - round(mains_hz / hz) * hz) for hz in speeds_hz)
    return vibration if apart_hz < RESOLVED_LINES * vibration.spectrum.step_hz else rest


def _hum_hz(signal: Signal) -> float | None:
    """By its odd harmonics, as a motor's magnetic pull has only even ones."""
    spectrum = signal.spectrum
    for mains_hz in MAINS_HZ if spectrum.step_hz <= COARSEST_STEP_HZ else ():
        floor = np.median(spectrum.near(mains_hz, mains_hz / 2))
        level = spectrum.near(mains_hz, 0)[0]
        if level <= CLEAR_RATIO * floor:
            continue
        found_hz = {
            k: peak.hz / k
            for k in HUM_HARMONICS[::2].tolist()
            for peak in peaks_near(spectrum, k * mains_hz, k * GRID_DRIFT_HZ)
            if peak.ratio > CLEAR_RATIO
        }
        if found_hz:
            hz = float(np.median(list(found_hz.values())))
            # Where a shaft's peak covers the first harmonic, the fit must show that it is there.
            least = FIT_NOISE * CLEAR_RATIO * floor + FIT_ERROR * level
            if 1 in found_hz or abs(_phasor(signal, hz)) > least:
                return hz
    return None


def _phasor(signal: Signal, hz: float) -> complex:
    """Of the tone at just this frequency, at the window's middle.

    An induction motor's shaft harmonics lie within a line or two of the mains', so it is fitted
    by least squares together with the one neighbour that explains most.
    """
    place = hz / signal.spectrum.step_hz
    lines = np.arange(round(place) - 8, round(place) + 9)
    centred = 2 * signal.lines.take(lines, mode="clip") * (-1.0) ** lines
    beside = np.arange(RESOLVED_LINES, 3, 0.02, dtype=np.float64)
    beside = np.concatenate([-beside, beside])
    own = _hann_gain(place - lines) @ centred
    others = _hann_gain(place + beside[:, None] - lines) @ centred
    leaks = _hann_gain(beside)
    best = np.argmax(np.abs(others - leaks * own) ** 2 / (1 - leaks**2))
    return complex((own - leaks[best] * others[best]) / (1 - leaks[best] ** 2))


def _hann_gain(lines: ArrayLike) -> FloatArray:
    """What a Hann window reads of a tone that is so many lines away."""
    return np.asarray(np.sinc(np.add.outer(lines, [-1, 0, 1])) @ [0.5, 1, 0.5])
