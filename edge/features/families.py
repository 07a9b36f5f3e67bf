"""Families of harmonics on the grid of orders, where a harmonic is a fixed shift."""

import numpy as np
from numpy.typing import NDArray

from edge.features.orders import ORDERS, place_of
from edge.window import FloatArray

HARMONICS = np.array([1.0, 2.0, 3.0, 4.0])
WEIGHTS = HARMONICS[::-1] / HARMONICS.sum()  # slip smears each harmonic more than the one before
LONE_LINE = 1.5  # a family counts no more than this times its second line

_SHIFTS = place_of(ORDERS[0] * HARMONICS)
FAMILY_ORDERS: FloatArray = ORDERS[: -_SHIFTS[-1]]


def lines_db(ratios: FloatArray) -> FloatArray:
    """Over the floor; what lies under it counts as 0."""
    return np.asarray(10 * np.log10(np.maximum(ratios, 1, dtype=np.float32)))


def harmonics_of(levels_db: FloatArray) -> list[FloatArray]:
    return [levels_db[..., shift : shift + len(FAMILY_ORDERS)] for shift in _SHIFTS]


def family_db(levels_db: FloatArray) -> FloatArray:
    """For each of FAMILY_ORDERS, the weighted mean of its harmonics.

    One line makes no family, and harmonics with no fundamental are another family's.
    """
    first, *higher = harmonics_of(levels_db)
    second = np.minimum(first, np.maximum(np.maximum(higher[0], higher[1]), higher[2]))
    return np.asarray(np.minimum(_weighted_db(levels_db), LONE_LINE * second))


def family_peaks(levels_db: FloatArray) -> NDArray[np.bool_]:
    """False on the flank of a family that lies nearby."""
    means_db = _weighted_db(levels_db)
    return np.asarray(means_db >= widened(means_db, 2))


def widened(values: FloatArray, reach: int) -> FloatArray:
    """The highest within so many steps of the grid."""
    wide, done = values.copy(), 0
    while done < reach:
        shift = min(2 * done + 1, reach - done)
        before = wide.copy()
        np.maximum(wide[..., shift:], before[..., :-shift], out=wide[..., shift:])
        np.maximum(wide[..., :-shift], before[..., shift:], out=wide[..., :-shift])
        done += shift
    return wide


def _weighted_db(levels_db: FloatArray) -> FloatArray:
    pairs = zip(WEIGHTS.tolist(), harmonics_of(levels_db), strict=True)
    return np.asarray(sum(weight * each for weight, each in pairs))
