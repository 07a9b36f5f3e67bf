"""Whether a file's numbers can be what they are taken for: one signal, signed, in its unit."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge.constants import M_S2_PER_G
from edge.errors import InputError
from edge.window import FloatArray

LEAST_BITS = 8
GRAVITY = {"g": 1, "m/s2": M_S2_PER_G, "mg": 1000}
GRAVITY_ERROR = 0.08  # the offset and gain of a cheap sensor
LARGEST_MEAN_G = 3
MOST_SOURCES = 32
MOST_TURNS = 6  # an inertial sensor's axes
LEAST_ROWS = 64
LABEL_ROWS = 512
STRAY_CELLS = 4
_SOURCE_NAME = re.compile(
    r"(?i)(sensor|device|dev|channel|ch|axis|node|board|point|tag|probe|signal|variable|source|imu)"
    r"[ _-]?(id|name|no|nr|num|number|index|addr|address|mac|location|type)?"
    r"|id|name|addr|address|mac|location"
)
ONE_TO_A_COLUMN = "Export each in a column of its own, or in a file of its own."

Rows = TypeVar("Rows", list[str], NDArray[Any])


class Unwrapper:
    """Corrects counts that a logger wrote with the wrong sign, such as 65535 for -1."""

    def __init__(self) -> None:
        self._found: dict[int, tuple[int, int]] = {}  # by channel: the bits, and the count of zero

    def restored(self, channel: int, samples: FloatArray) -> FloatArray:
        if channel not in self._found and (found := _wrap_of(samples)):
            self._found[channel] = found
        return _unwrapped(samples, *self._found[channel]) if channel in self._found else samples

    def warnings(self, names: Sequence[str]) -> list[str]:
        return [
            f"{names[channel]!r} holds {bits}-bit counts that wrap around because they were logged "
            f"{'as signed' if zero else 'without their sign'}; this has been corrected"
            for channel, (bits, zero) in self._found.items()
        ]


def _unwrapped(counts: FloatArray, bits: int, zero: int) -> FloatArray:
    half = 2 ** (bits - 1)
    return np.where(np.abs(counts) <= 2 * half, (counts - zero + half) % (2 * half) - half, counts)


def _wrap_of(samples: FloatArray) -> tuple[int, int] | None:
    """It is certain only for whole numbers whose two ends meet at a power of two."""
    if np.any(samples[:LEAST_ROWS] > np.floor(samples[:LEAST_ROWS])):
        return None
    counts = samples[np.abs(samples) < 2**32]
    if not len(counts) or np.any(counts > np.floor(counts)):
        return None
    from edge.features.quality import wraps_around  # it loads SciPy, which `inspect` is spared

    if not wraps_around(counts):
        return None
    bits = math.ceil(math.log2(np.ptp(counts) + 1))
    zero = 2 ** (bits - 1) if counts.min() < 0 else 0
    levels = np.unique(_unwrapped(counts, bits, zero))
    gap = 2**bits - np.ptp(counts)
    ends_meet = gap <= max(4 * np.median(np.diff(levels)), 0.01 * np.ptp(levels))
    return (bits, zero) if bits >= LEAST_BITS and ends_meet else None


def gravity_doubt(means: Sequence[float], unit: str, *, is_stated: bool) -> str | None:
    """Says why these means of acceleration cannot be in this unit: only gravity gives a mean."""
    largest = max(map(abs, means))
    for other, gravity in GRAVITY.items():
        # A mean under gravity may be that of a tilted sensor, so a stated unit is believed.
        if other != unit and (gravity > GRAVITY[unit] or not is_stated):
            for level in (largest, math.hypot(*means)):
                if abs(level / gravity - 1) < GRAVITY_ERROR:
                    return f"its mean of {level:.3g} is gravity in {other}, so it is not in {unit}"
    if not is_stated and largest > LARGEST_MEAN_G * GRAVITY[unit]:
        return f"a mean of {largest:.4g} {unit} is far above gravity, so it may be counts or volts"
    return None


def samples_of(rows: Rows) -> tuple[Rows, Rows]:
    """A run of rows shows sensors that take turns, and a spread those that follow each other."""
    return rows[:LABEL_ROWS], rows[:: len(rows) // LABEL_ROWS + 1]


class SpreadRows:
    """Rows that are spread evenly over all that were added, and never many more than are needed."""

    def __init__(self) -> None:
        self.rows: list[str] = []
        self._seen, self._step = 0, 1

    def add(self, rows: list[str]) -> None:
        self.rows += rows[-self._seen % self._step :: self._step]
        self._seen += len(rows)
        while len(self.rows) > 2 * LABEL_ROWS:
            self.rows, self._step = self.rows[::2], 2 * self._step


def check_labels(
    place: Path | str, heading: str, run: Sequence[str], spread: Sequence[str], *, is_text: bool
) -> None:
    """Refuses a table in which this column tells which sensor each row is from."""
    counts = Counter([*run, *spread])
    if len(run) < LEAST_ROWS or len(counts) > MOST_SOURCES:
        return
    labels = [label for label, count in counts.items() if count > STRAY_CELLS]
    if len(labels) < 2 or "" in labels:
        return
    # A quiet signal has few values too, but it is seldom at its ends, and often repeats one.
    is_even = any(
        2 * min(c.values()) >= max(c.values()) and len(c) > 1 for c in map(Counter, (run, spread))
    )
    takes_turns = sum(one != other for one, other in pairwise(run)) > 0.95 * len(run)
    is_named = bool(heading and _SOURCE_NAME.fullmatch(heading))
    if is_text:
        is_source = is_named or (is_even and takes_turns)
    else:
        are_whole = all(re.fullmatch(r"\d+(\.0*)?", each) for each in counts)
        is_source = (
            are_whole and is_even and (is_named or (takes_turns and len(counts) <= MOST_TURNS))
        )
    if is_source:
        shown = ", ".join(repr(each[:30]) for each in labels[:3])
        raise InputError(
            f"{place}: its rows mix {len(labels)} sensors or axes, which are named in column "
            f"{heading or 'without a heading'!r} ({shown}). {ONE_TO_A_COLUMN}"
        )


def check_turns(place: Path | str, name: str, samples: FloatArray) -> None:
    """Refuses a column whose rows take turns among signals, as their different means show."""
    if len(samples) < LEAST_ROWS * MOST_TURNS:
        return
    for count in range(2, MOST_TURNS + 1):
        turns = samples[: len(samples) // count * count].reshape(-1, count)
        means, stds = turns.mean(axis=0), turns.std(axis=0)
        # A test tone at a third or a quarter of the rate repeats too, but about zero.
        may_be_tone = count > 2 and abs(means.mean()) < 0.1 * np.ptp(means)
        if (
            np.ptp(means) > 2 * stds.mean()
            and stds.min() > 1e-6 * np.ptp(means)
            and not may_be_tone
        ):
            raise InputError(
                f"{place}: {name!r} jumps among {count} levels row by row, so it seems to hold "
                f"{count} sensors or axes in turn. {ONE_TO_A_COLUMN}"
            )
