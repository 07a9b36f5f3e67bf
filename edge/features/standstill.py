"""What tells a machine at rest from a running one, however noisy its sensor is.

At rest, the floor is the sensor's own: level, or falling behind its filter. A machine that turns
has tones, or rings its frame.
"""

import numpy as np

from edge.features.floor import TINY
from edge.features.frequencies import MAINS_HZ
from edge.features.levels import NOISE_BANDS, noise_levels_db
from edge.features.signal import HUM_TOP_HZ, TONE_RATIO, Signal

MAINS_DRIFT = 0.004
RIPPLE_DB = 2  # of a sensor's response
MOST_STRAY_TONES = 3  # that neighbours give a machine at rest
NOISIEST_G_PER_ROOT_HZ = 2e-3  # five times the cheapest MEMS sensor's
TURNING = 10  # stands for any sign of rotation that is more than a few tones


def count_tones(signal: Signal) -> int:
    """But for mains hum. It stops counting at TURNING."""
    power, spectrum, count = signal.power, signal.spectrum, 0
    lines = 2 + np.flatnonzero(signal.over_floor[2:-1] > TONE_RATIO)
    mains_hz = 0.0
    for line in lines[(power[lines] > power[lines - 1]) & (power[lines] >= power[lines + 1])]:
        hz = spectrum.peak_hz(line)
        # Each harmonic gives the mains frequency more exactly, for the next.
        bases_hz = MAINS_HZ if hz < HUM_TOP_HZ else ()
        reach_hz = MAINS_DRIFT * min(hz, HUM_TOP_HZ) + spectrum.step_hz / 5
        fits = [
            hz / round(hz / base_hz)
            for base_hz in ([mains_hz] if mains_hz else bases_hz)
            if hz > base_hz / 2 and (hz + reach_hz) % base_hz <= 2 * reach_hz
        ]
        mains_hz, count = (fits[0], count) if fits else (mains_hz, count + 1)
        if count == TURNING:
            break
    return count


def rings(signal: Signal, g_per_unit: float = 0) -> bool:
    """Whether its floor rises anywhere, or is more than any sensor's own."""
    floor_db = noise_levels_db(signal.spectrum)
    if g_per_unit * 10 ** (np.median(floor_db) / 20) > NOISIEST_G_PER_ROOT_HZ:
        return True
    chance_db = 25 / (len(signal.power) / NOISE_BANDS) ** 0.5
    return bool((floor_db - np.minimum.accumulate(floor_db)).max() > RIPPLE_DB + chance_db)


def noise_share(signal: Signal) -> float:
    """The share of its RMS that is left without its tones."""
    return float(np.sqrt(signal.power @ signal.toneless_gains**2 / (signal.power.sum() + TINY)))
