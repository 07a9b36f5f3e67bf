"""Whether the tones bear out the stated speed. A shaft gives a comb of harmonics."""

from collections.abc import Sequence

import numpy as np

from edge.features.frequencies import MAINS_HZ, SPEED_ERROR
from edge.features.signal import Signal

HARMONICS = np.arange(1, 7)[:, None]
# A speed may be stated for another number of poles, or the rate for another recorder.
FACTORS = 1.002 ** np.arange(-760, 761)
PER_MINUTE = 60 * FACTORS[abs(FACTORS - 1) <= SPEED_ERROR]  # if it was stated in Hz
LEAST_LINES = 6  # between two harmonics
NEAR = 0.045  # of a known order, with the speed's error and a cage's slip


def shaft_combs_db(signal: Signal, shaft_hz: float, known_orders: Sequence[float]) -> list[float]:
    """Over the floor: the comb at the stated speed, that at half of it, and the best at any other
    that neither a known order nor the mains explains."""
    lines_db = 10 * np.log10(np.maximum(signal.over_floor, 1))
    spacing = shaft_hz / signal.spectrum.step_hz
    factors = FACTORS if spacing >= LEAST_LINES else PER_MINUTE
    teeth_db = lines_db.take(np.rint(HARMONICS * spacing * factors).astype(int), mode="clip")
    # Half of a comb's spacing has every second tooth.
    combs_db = np.minimum(teeth_db[::2].mean(axis=0), teeth_db[1::2].mean(axis=0))
    combs_db *= spacing * factors >= LEAST_LINES
    mains = [k * hz / shaft_hz for hz in MAINS_HZ for k in (1, 2)]
    reach = np.array([*(NEAR for _ in known_orders), *(0.005 for _ in mains)])
    is_free = (abs(factors[:, None] / [*known_orders, *mains] - 1) > reach).all(axis=1)
    places = abs(factors - 1) <= NEAR, is_free & (abs(2 * factors - 1) <= NEAR), is_free
    return [float(combs_db.max(where=each, initial=0)) for each in places]
