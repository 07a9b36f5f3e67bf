"""Recordings made of named arrays, as in MAT, NumPy, TDMS and UFF files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.recordings.formats.clock import Clock, agreed_rate, find_clock, rate_named, split_at_gaps
from edge.recordings.recording import (
    PIECE_SAMPLES,
    Channel,
    Piece,
    Recording,
    check_channel_count,
)
from edge.window import FloatArray

REAL_KINDS = "iuf"
MIN_SAMPLES = 8  # a shorter array is a setting, such as a date or each sensor's gain


@dataclass(frozen=True)
class Series:
    channel: Channel
    length: int
    parts: Callable[[int], Iterator[NDArray[Any]]]  # takes the number of samples in a part
    may_be_unnamed_clock: bool = False

    def floats(self, size: int) -> Iterator[FloatArray]:
        return (np.array(part, dtype=np.float64).ravel() for part in self.parts(size))


def column_names(path: Path, name: str, shape: Sequence[int]) -> list[str]:
    """A name for each channel in an array. Time runs along its longest side."""
    sides = sorted(side for side in shape if side != 1)
    if not 1 <= len(sides) <= 2 or sides[-1] < MIN_SAMPLES:
        return []
    if len(sides) == 1:
        return [name]
    check_channel_count(path, sides[0])
    return [f"{name}[{number + 1}]" for number in range(sides[0])]


def series_of(path: Path, name: str, array: Any) -> list[Series]:
    """The channels in anything that has a shape and can be sliced."""
    names = column_names(path, name, array.shape)

    def parts(column: int, size: int) -> Iterator[NDArray[Any]]:
        along = int(np.argmax(array.shape))
        index: list[int | slice] = [column if side > 1 else 0 for side in array.shape]
        for start in range(0, array.shape[along], size):
            index[along] = slice(start, start + size)
            yield array[tuple(index)]

    return [
        Series(Channel(each), max(array.shape), partial(parts, n), n == 0 and len(names) > 1)
        for n, each in enumerate(names)
    ]


def array_recording(
    path: Path, format: str, arrays: Sequence[Series], scalars: Mapping[str, float]
) -> Recording:
    """Sets time vectors apart from channels, and finds the rate in them or among the scalars."""
    check_channel_count(path, len(arrays))
    clocks = [(each, clock) for each in arrays if (clock := _clock_of(each))]
    series = [each for each in arrays if all(each is not timer for timer, _ in clocks)]
    stated = {
        name: rate_hz
        for name, value in scalars.items()
        if (rate_hz := rate_named(name.rpartition(".")[2], value))
    }
    timers = [_nearest_clock(each, clocks) for each in series]
    channels: list[Channel] = []
    warnings: set[str] = set()
    for each, timer in zip(series, timers, strict=True):
        name = each.channel.name
        stated_hz = [stated[key] for key in _nearest(name, list(stated))]
        rate_hz, conflict = agreed_rate(
            [each.channel.rate_hz]
            if each.channel.rate_hz
            else [*stated_hz, timer[1].rate_hz if timer else None]
        )
        warnings.update(conflict)
        channels.append(replace(each.channel, rate_hz=rate_hz, length=each.length))

    def read(chosen: Sequence[int]) -> Iterator[Piece]:
        wanted = [series[index] for index in chosen]
        timer = timers[chosen[0]]
        if timer and all(timers[index] and timers[index] == timer for index in chosen):
            return split_at_gaps(path, timer[1], side_by_side([*wanted, timer[0]]))
        return side_by_side(wanted)

    if not series:
        raise InputError(
            f"{path}: it holds no waveform. Save each channel as a vector, or as a column of a "
            f"matrix, of at least {MIN_SAMPLES} real numbers."
        )
    return Recording(format, channels, read, sorted(warnings))


def side_by_side(series: Sequence[Series]) -> Iterator[Piece]:
    """Parts are sized by rate, so that no channel runs ahead of the others and fills memory."""
    rates_hz = [each.channel.rate_hz or 0 for each in series]
    shares = np.array(rates_hz if all(rates_hz) else [each.length for each in series])
    sizes = np.ceil(PIECE_SAMPLES * (shares / shares.max())).astype(int)
    parts = (each.floats(int(size)) for each, size in zip(series, sizes, strict=True))
    return (Piece(samples) for samples in zip_longest(*parts, fillvalue=np.empty(0)))


def _clock_of(series: Series) -> Clock | None:
    if series.channel.rate_hz:
        return None
    name = "" if series.may_be_unnamed_clock else series.channel.name.rpartition(".")[2]
    name = f"{name} {series.channel.unit or ''}".strip()
    first = next(series.floats(PIECE_SAMPLES))
    return find_clock(name, first, may_be_unnamed=series.may_be_unnamed_clock)


def _nearest_clock(
    series: Series, clocks: Sequence[tuple[Series, Clock]]
) -> tuple[Series, Clock] | None:
    fitting = {each.channel.name: (each, c) for each, c in clocks if each.length == series.length}
    nearest = [fitting[name] for name in _nearest(series.channel.name, list(fitting))]
    return max(nearest, key=lambda pair: pair[1].rate_hz is not None, default=None)


def _nearest(name: str, others: Sequence[str]) -> list[str]:
    """Those that share the innermost struct or matrix with it."""
    parts = name.replace("[", ".").split(".")
    for depth in range(len(parts), -1, -1):
        found = [o for o in others if o.replace("[", ".").split(".")[:depth] == parts[:depth]]
        if found:
            return found
    return []
