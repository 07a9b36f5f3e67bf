"""What tells a machine at rest from a running one, however noisy its sensor is.

At rest, the floor is the sensor's own: level, or falling behind its filter. A machine that turns
has tones, or rings its frame.
"""

import numpy as np

from edge.features.frequencies import MAINS_HZ
from edge.features.levels import NOISE_BANDS, noise_levels_db
from edge.features.signal import TONE_RATIO, Signal

HUM_TOP_HZ = 450
MAINS_DRIFT = 0.004
RIPPLE_DB = 2  # of a sensor's response
MOST_STRAY_TONES = 3  # that neighbours give a machine at rest
NOISIEST_G_PER_ROOT_HZ = 2e-3  # five times the cheapest MEMS sensor's
TURNING = 10  # stands for any sign of rotation that is more than a few tones


def count_tones(signal: Signal) -> int:
    """But for mains hum. It stops counting at TURNING."""
    power, spectrum, count = signal.power, signal.spectrum, 0
    lines = 2 + np.flatnonzero(signal.over_floor[2:-1] > TONE_RATIO)
    for line in lines[(power[lines] > power[lines - 1]) & (power[lines] >= power[lines + 1])]:
        hz = spectrum.peak_hz(line)
        reach_hz = MAINS_DRIFT * hz + spectrum.step_hz / 5
        is_hum = any((hz + reach_hz) % mains_hz <= 2 * reach_hz for mains_hz in MAINS_HZ)
        count += hz > HUM_TOP_HZ or not is_hum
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
