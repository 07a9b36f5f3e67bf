"""Families of harmonics on the grid of orders, where a harmonic is a fixed shift."""

from functools import reduce
from operator import iadd

import numpy as np
from numpy.typing import NDArray

from edge.features.orders import ORDERS, place_of
from edge.window import FloatArray

HARMONICS = np.array([1.0, 2.0, 3.0, 4.0])
WEIGHTS = HARMONICS[::-1] / HARMONICS.sum()  # slip smears each harmonic more than the one before
LONE_LINE = 1.5  # a family counts no more than this times its second line

_SHIFTS: list[int] = place_of(ORDERS[0] * HARMONICS).tolist()
FAMILY_ORDERS: FloatArray = ORDERS[: -_SHIFTS[-1]]


def lines_db(ratios: FloatArray) -> FloatArray:
    """Over the floor; what lies under it counts as 0."""
    return np.asarray(10 * np.log10(np.maximum(ratios, 1, dtype=np.float32)))


def _harmonics_of(levels_db: FloatArray) -> list[FloatArray]:
    return [levels_db[..., shift : shift + len(FAMILY_ORDERS)] for shift in _SHIFTS]


def family_db(levels_db: FloatArray) -> FloatArray:
    """For each of FAMILY_ORDERS, the weighted mean of its harmonics.

    One line makes no family, and harmonics with no fundamental are another family's.
    """
    first, *higher = _harmonics_of(levels_db)
    second = np.minimum(first, np.maximum(np.maximum(higher[0], higher[1]), higher[2]))
    return np.asarray(np.minimum(_weighted_db(levels_db), LONE_LINE * second))


def family_peaks(levels_db: FloatArray) -> NDArray[np.bool_]:
    """False on the flank of a family that lies nearby."""
    means_db = _weighted_db(levels_db)
    return np.asarray(means_db >= widened(means_db, 2))


def widened(values: FloatArray, reach: int) -> FloatArray:
    """The highest within so many steps of the grid."""
    count = values.shape[-1]
    wide = np.empty((*values.shape[:-1], count + 2 * reach), dtype=values.dtype)
    wide[..., reach : reach + count] = values
    wide[..., :reach], wide[..., reach + count :] = values[..., :1], values[..., -1:]
    while (missing := wide.shape[-1] - count) > 0:
        shift = min(2 * reach + 1 - missing, missing)  # doubles the span that each value covers
        wide = np.maximum(wide[..., shift:], wide[..., :-shift])
    return wide


def _weighted_db(levels_db: FloatArray) -> FloatArray:
    pairs = zip(WEIGHTS.tolist(), _harmonics_of(levels_db), strict=True)
    return np.asarray(reduce(iadd, (weight * each for weight, each in pairs)))
