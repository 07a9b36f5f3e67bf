"""Shaft speed from its line in a spectrum, supply frequency from stator current, and hum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edge.features.floor import TINY
from edge.features.signal import Signal, Spectrum, unit_phasors
from edge.window import FloatArray

SEARCH_FRACTION = 0.09  # a stated speed may be this far off
SPEED_ERROR = 0.035  # a stated speed is often this far off
WANDER = 0.01  # of a machine's speed and its lines, with load and warmth
CLEAR_RATIO = 5.6  # a line's amplitude over the floor: 15 dB
PEAK_RATIO = 3.2  # enough for a harmonic that confirms it
LARGEST_ERROR = 0.005
MAINS_HZ = (50, 60)
SUPPLY_RATIO = 30
GRID_DRIFT_HZ = 0.1  # a public grid seldom strays further
HUM_HARMONICS = np.arange(1, 8)  # higher ones add little to the velocity
RESOLVED_LINES = 0.25  # two steady tones that lie closer than this cannot be told apart
FIT_NOISE = 3.5  # so many times the noise comes through a fit of two tones that lie so close
FIT_ERROR = 0.1  # and so much of a shaft's peak, as its speed is never quite steady
COARSEST_STEP_HZ = 2  # a shorter window cannot tell the mains from a motor's shaft


@dataclass(frozen=True)
class _Peak:
    hz: float
    ratio: float  # of its amplitude to the floor around it


def measure_shaft_hz(
    signals: Sequence[Signal], stated_hz: float, carrier_hz: float = 0
) -> float | None:
    """The clearest shaft line near the stated speed, if there is a clear one.

    A neighbour's or a belt's line may lie near too, so the larger the correction, the more
    harmonics must bear it out. They only confirm: bearing lines lie too close to them.
    In stator current the line is a sideband of `carrier_hz`, the supply.
    """
    if not carrier_hz:
        signals = [without_hum(signal, stated_hz) for signal in signals]
    return _shaft_hz(signals, stated_hz, carrier_hz)


def _shaft_hz(signals: Sequence[Signal], stated_hz: float, carrier_hz: float = 0) -> float | None:
    def peaks(centre_hz: float, fraction: float) -> list[_Peak]:
        return [
            _Peak(peak.hz - carrier_hz, peak.ratio)
            for signal in signals
            for peak in _peaks(signal.spectrum, carrier_hz + centre_hz, fraction * centre_hz)
        ]

    for peak in sorted(peaks(stated_hz, SEARCH_FRACTION), key=lambda peak: -peak.ratio):
        error_hz = signals[0].spectrum.step_hz / peak.ratio
        if peak.ratio < CLEAR_RATIO or error_hz > LARGEST_ERROR * stated_hz:
            break
        correction = abs(peak.hz / stated_hz - 1)
        is_hum = any(abs(peak.hz - hz) < GRID_DRIFT_HZ + error_hz for hz in (*MAINS_HZ, carrier_hz))
        if is_hum and correction > LARGEST_ERROR:
            continue
        reach = 2 * error_hz / peak.hz + LARGEST_ERROR / 5
        support = sum(bool(peaks(k * peak.hz, reach)) for k in (2, 3))
        # No neighbour reaches the motor's own current.
        if support >= (correction > WANDER and not carrier_hz) + (correction > SPEED_ERROR):
            return peak.hz
    return None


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

    measured_hz = _shaft_hz([rest], shaft_hz)
    if abs(mains_hz / shaft_hz - 1) <= SEARCH_FRACTION:
        # A drive can turn a shaft at just the mains frequency. Then no peak of its own is left.
        speeds_hz = [measured_hz or mains_hz, shaft_hz]
    else:  # what was taken out may be the harmonic that confirms the speed
        speeds_hz = [measured_hz or _shaft_hz([vibration], shaft_hz) or shaft_hz]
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
            for peak in _peaks(spectrum, k * mains_hz, k * GRID_DRIFT_HZ)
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


def is_flowing(current: Signal) -> bool:
    """Whether one line stands far above the noise, as the supply does in a running motor."""
    lines = current.spectrum.amplitudes
    return bool(lines.max() > SUPPLY_RATIO * np.median(lines))


def measure_supply_hz(current: Signal) -> float | None:
    """None if the window holds under two cycles."""
    line = int(current.spectrum.amplitudes[:-1].argmax())
    return current.spectrum.peak_hz(line) if line >= 2 else None


def supply_drift_hz(current: Signal) -> float:
    """From the window's first half to its second."""
    halves = (Signal(each, current.rate_hz) for each in np.array_split(current.samples, 2))
    first_hz, second_hz = map(measure_supply_hz, halves)
    return abs(second_hz - first_hz) if first_hz and second_hz else 0


def _peaks(spectrum: Spectrum, centre_hz: float, within_hz: float) -> Iterator[_Peak]:
    lines = spectrum.amplitudes
    first = max(round((centre_hz - within_hz) / spectrum.step_hz), 2)
    last = min(round((centre_hz + within_hz) / spectrum.step_hz), len(lines) - 2)
    around = np.sort(lines[max(first - 20, 1) : last + 20])
    floor = float(around[len(around) // 2]) + TINY if first <= last else 0
    for line in range(first, last + 1):
        if lines[line] > PEAK_RATIO * floor and lines[line - 1] < lines[line] >= lines[line + 1]:
            hz = spectrum.peak_hz(line)
            if abs(hz - centre_hz) <= within_hz:
                yield _Peak(hz, float(lines[line]) / floor)
