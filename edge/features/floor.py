"""The noise floor under a spectrum's lines."""

import numpy as np

from edge.window import FloatArray

TINY = 1e-30  # keeps silence out of divisions and logarithms


def decibels(power: FloatArray | float) -> FloatArray:
    return np.asarray(10 * np.log10(np.maximum(power, TINY)))


def block_floors(power: FloatArray, width: int) -> FloatArray:
    """The mean power of the noise in each whole block of lines, whatever tones stand in it."""
    blocks = power[: len(power) // width * width].reshape(-1, width)
    # Noise power is spread exponentially, so its median is ln 2 of its mean.
    middle = np.sort(blocks, axis=1)[:, (width - 1) // 2 : width // 2 + 1].mean(axis=1)
    return np.asarray(middle / np.log(2) + TINY)


def local_floor(power: FloatArray, width: int) -> FloatArray:
    width = min(width, len(power))
    floors = block_floors(power, width)
    return np.interp(np.arange(len(power)), (np.arange(len(floors)) + 0.5) * width, floors)
