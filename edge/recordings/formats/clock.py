"""Rates and gaps, from the times that a file states."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.recordings.recording import Piece
from edge.window import FloatArray

_TIME_NAME = re.compile(
    r"(?:(?:elapsed|rel|relative|abs|absolute|unix|epoch|utc|sample|date) ?)?"
    r"(?:t|ts|time|times|time ?stamps?|elapsed|date|zeit|temps|tiempo|tempo|tijd|时间|x value)"
    r"(?: (?:in )?(?P<unit>\S+))?|(?P<bare>seconds|secs?|millis|micros|ms|us)"
)
_COUNTER_NAME = re.compile(r"(?:sample|row|scan)? ?(?:index|idx|number|no|nr|n|#)?|unnamed 0")
_RATE_NAME = re.compile(
    r"(?:fs|sr|rate|sampl(?:e|ing) ?(?:rate|freq|frequency)|abtastrate)"
    r"(?: ?(?P<unit>k?hz|k?s/s|sps))?"
)
SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "\ufffds", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    "min": 60.0,
}
# Recorders divide their rates from clocks whose factors are these.
_ROUND_RATES = 2**17 * 3 * 5**6
_RATE_DRIFT = 0.02
_ROUNDS = 8  # each leaves out the gaps that the mean of the last one shows


@dataclass(frozen=True)
class Clock:
    """A column that counts time or rows, and so is no channel."""

    unit_s: float | None  # None if it counts rows, or does not say what it counts
    step: float | None  # from one sample to the next, in its own unit
    rate_hz: float | None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[\w#/\ufffd]+", name.casefold().replace("_", " ")))


def rate_named(name: str, value: float) -> float | None:
    """The rate in Hz, if a value of this name is one."""
    match = _RATE_NAME.fullmatch(_words(name))
    if not match or not 0 < value < np.inf:
        return None
    return value * (1000 if (match["unit"] or "").startswith("k") else 1)


def agreed_rate(stated_hz: Iterable[float | None]) -> tuple[float | None, list[str]]:
    """The first of a file's statements of its rate; or no rate and a warning, if they differ."""
    rates_hz = list(filter(None, stated_hz))
    if rates_hz and max(rates_hz) > 1.01 * min(rates_hz):
        return None, [f"it states both {min(rates_hz):g} and {max(rates_hz):g} Hz"]
    return next(iter(rates_hz), None), []


def rate_of_step(step_s: float, error_s: float) -> float:
    """The roundest rate that a rounded step allows: 0.000977 s is 1,024 Hz."""
    rate_hz = 1 / step_s
    if abs(rate_hz - round(rate_hz)) < 1e-9 * rate_hz:
        return float(round(rate_hz))
    reach_hz = min(rate_hz * min(error_s / step_s, 0.03), 1e4)
    allowed = np.arange(np.ceil(rate_hz - reach_hz), rate_hz + reach_hz).astype(np.int64)
    if not len(allowed):
        return rate_hz
    return float(allowed[np.argmax(np.gcd(allowed, _ROUND_RATES))])


def rounding_warning(step_s: float, error_s: float) -> list[str]:
    """A step of 0.000020 s fits both 50,000 and 51,200 Hz."""
    if not 0 < step_s < 1 or error_s < 0.006 * step_s:
        return []
    return [
        f"its time step of {step_s:g} s is so rounded that the rate may be "
        f"{100 * error_s / step_s:.0f} % off; if you know the rate, give it"
    ]


def stamp_s(cell: str) -> float:
    """Seconds since 1970, or since midnight if there is no date."""
    text = cell.strip()
    if text[4:5] != "-":  # a date in another order is dropped, as only the steps matter
        text = text.rpartition(" ")[2]
        text = f"1970-01-01 {'0' * (text[1:2] == ':')}{text}"
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return math.nan
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def find_clock(name: str, values: FloatArray, *, may_be_unnamed: bool) -> Clock | None:
    """The clock that a column is, going by its name and its first values."""
    times = values[np.isfinite(values)]
    steps = np.diff(times)
    named = _TIME_NAME.fullmatch(_words(name))
    counts_rows = bool(name and _COUNTER_NAME.fullmatch(_words(name)))
    if not len(steps) or np.sum(steps < 0) > 0.1 * np.sum(steps > 0) + (1 if named else 0):
        is_time = named and len(named[0]) > 2 and named["unit"] in (None, *SECONDS_IN)
        return Clock(None, None, None) if is_time else None
    step, error = _usual_step(values)
    if not named:
        is_steady = (
            step and np.mean(np.abs(steps - step) <= 1.01 * _ticks(times[1:]) + step / 10) > 0.9
        )
        is_long = np.sum(steps > 0) >= (2 if counts_rows else 8)
        if not (is_steady and is_long and (may_be_unnamed or counts_rows)):
            return None
    unit_s = SECONDS_IN.get(named["unit"] or named["bare"]) if named else None
    # Whole numbers may count rows, milliseconds or microseconds, but fractions are seconds.
    if unit_s is None and np.any(times % 1) and (not named["unit"] if named else not name):
        unit_s = 1.0
    return Clock(
        unit_s, step, rate_of_step(step * unit_s, error * unit_s) if step and unit_s else None
    )


def split_at_gaps(path: Path, clock: Clock, pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Takes pieces whose last array is the clock's, and gives them without it."""
    last = np.nan
    count = 0
    for piece in pieces:
        *samples, times = piece.samples
        if not clock.step or not len(times):
            yield replace(piece, samples=samples)
            continue
        step, error = _usual_step(times)
        if step and len(times) > 100 and abs(step - clock.step) > _RATE_DRIFT * step + error:
            raise InputError(
                f"{path}, near {piece.place(0, count)}: the time step changes from "
                f"{clock.step:.4g} to {step:.4g}. Split the file where its rate changes."
            )
        # A row with no time is taken to lie one step after the row before it.
        timed = np.flatnonzero(np.isfinite(times))
        steps = np.diff(times[timed], prepend=last) - (np.diff(timed, prepend=-1) - 1) * clock.step
        is_gap = _are_gaps(steps, _ticks(times[timed]), clock.step)
        unit_s = clock.unit_s or 0
        gaps_s = {
            int(index): max(float(jump) - clock.step, 0) * unit_s
            for index, jump in zip(timed[is_gap], steps[is_gap], strict=True)
        }
        for start, stop in pairwise(sorted({0, *gaps_s, len(times)})):
            rows = None if piece.rows is None else piece.rows[start:stop]
            yield Piece([array[start:stop] for array in samples], gaps_s.get(start), rows)
        final, last = (timed[-1], times[timed[-1]]) if len(timed) else (-1, last)
        last += (len(times) - 1 - final) * clock.step
        count += len(times)


def _ticks(times: FloatArray) -> FloatArray:
    """How finely each time was rounded. With a fixed count of digits, that varies by decade."""
    decades = np.floor(np.log10(np.maximum(np.abs(times), 1e-3))).astype(int)
    ticks = np.empty(len(times))
    for decade in np.flatnonzero(np.bincount(decades + 3)) - 3:
        ticks[decades == decade] = _tick(times[decades == decade])
    return ticks


def _tick(times: FloatArray) -> float:
    largest = np.abs(times).max()
    noise = 2 * float(np.spacing(largest))
    for tick in 10.0 ** -np.arange(10):
        if tick > 8 * noise and all(
            np.abs(some - np.round(some / tick) * tick).max() <= noise
            for some in (times[:16], times)  # the first few rule most ticks out cheaply
        ):
            return float(tick)
    is_single = np.array_equal(times, times.astype(np.float32))
    return float(np.spacing(np.float32(largest))) if is_single else noise


def _are_gaps(steps: FloatArray, ticks: FloatArray, usual: float) -> NDArray[np.bool_]:
    """Rounding lengthens a step to a whole number of ticks at most."""
    rounded_up = np.maximum(np.ceil(usual / ticks - 0.01), 1) * ticks
    return (steps > np.maximum(1.5 * usual, rounded_up + ticks / 2)) | (steps < -usual / 2)


def _usual_step(times: FloatArray) -> tuple[float | None, float]:
    """The mean step between gaps, and how far rounding may have moved it."""
    steps = np.diff(times)
    is_known = np.isfinite(steps)
    steps, ticks = steps[is_known], _ticks(times[1:][is_known])
    moved = np.flatnonzero(steps > 0)
    # Times that are coarser than the samples are exact only where they change.
    exact = slice(moved[0] + (0 in steps), moved[-1] + 1) if len(moved) else slice(0)
    steps, ticks = steps[exact], ticks[exact]
    is_gap = steps < 0
    for _ in range(_ROUNDS):
        step = float(steps[~is_gap].mean()) if not is_gap.all() else 0
        if not 0 < step < np.inf:
            return None, 0
        was_gap, is_gap = is_gap, _are_gaps(steps, ticks, step)
        if np.array_equal(is_gap, was_gap):
            break
    return step, min(float(ticks.max()), step) * (1 + was_gap.sum()) / (~was_gap).sum()
