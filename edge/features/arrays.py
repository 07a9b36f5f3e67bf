"""Small array operations that NumPy lacks, or does slowly for a window's sizes."""

import numpy as np
from numpy.typing import ArrayLike

from edge.window import FloatArray


def row_medians(rows: ArrayLike) -> FloatArray:
    """The same as `np.median` along the last axis, in a fraction of its time."""
    ordered = np.sort(rows)
    count = ordered.shape[-1]
    return np.asarray((ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2)


def median_of(values: ArrayLike) -> float:
    return float(row_medians(values))


def row_means(rows: FloatArray) -> FloatArray:
    """The same as `mean` along the last axis, in half its time."""
    return np.asarray(rows.sum(axis=-1) / rows.shape[-1])


def as_index(rows: list[int]) -> slice | list[int]:
    """Of rising row numbers. Where they follow each other, a slice spares a copy."""
    is_unbroken = rows and rows[-1] - rows[0] + 1 == len(rows)
    return slice(rows[0], rows[-1] + 1) if is_unbroken else rows


def row_dots(rows: FloatArray, others: FloatArray) -> FloatArray:
    """The dot product of each pair of rows."""
    return np.asarray(rows[..., None, :] @ others[..., None])[..., 0, 0]


def interpolated(rows: FloatArray, places: FloatArray) -> FloatArray:
    """Each row on straight lines between its values. Beyond its ends it is level."""
    places = places.clip(0, rows.shape[-1] - 1)
    below = places.astype(np.intp)
    lower, upper = rows.take(below, axis=-1), rows.take(below + 1, axis=-1, mode="clip")
    return np.asarray(lower + (places - below) * (upper - lower))
