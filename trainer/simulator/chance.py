"""Random draws that depend only on what they are named for."""

import math
import zlib
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from edge.window import FloatArray
from trainer.simulator.rig import Rig

T = TypeVar("T")


def stream(*names: object) -> Generator:
    return np.random.default_rng([zlib.crc32(str(name).encode()) for name in names])


def specimen_stream(rig: Rig, *names: object) -> Generator:
    """The same for one bearing in one motor, whatever its damage and however it is run."""
    return stream(rig.motor, rig.technology, rig.specimen, *names)


def scatter(rng: Generator, spread: float) -> float:
    """A factor about 1, whose logarithm has this deviation and stays within 2.5 of them."""
    return math.exp(spread * max(-2.5, min(rng.standard_normal(), 2.5)))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def one_of(rng: Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def wander(rng: Generator, times_s: FloatArray, step_s: float) -> FloatArray:
    """Slow noise with a deviation near 1, which takes a new direction at each step."""
    knots_s = np.arange(times_s[0] - rng.uniform(0, step_s), times_s[-1] + step_s, step_s)
    return np.interp(times_s, knots_s, rng.standard_normal(len(knots_s)))
