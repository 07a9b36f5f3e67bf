"""Labelled recordings as one table of feature vectors, checked before any training."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.machine import Machine
from edge.recordings.manifest import Row
from edge.recordings.windows import read_windows
from edge.window import FloatArray
from trainer.config import TrainingSettings
from trainer.extraction import extract
from trainer.progress import with_progress

log = logging.getLogger(__name__)

HEALTHY = "healthy"
MIN_CLASS_WINDOWS = 6
MIN_GRADE_WINDOWS = 3
TOUCHING = 0.02  # of a window; rounding lets neighbours overlap by this much

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Examples:
    """The arrays have one entry for each window and each altered copy."""

    rows: Sequence[Row]
    window_s: float
    features: FloatArray
    row_numbers: Indices  # into `rows`
    start_s: FloatArray  # in the file
    real: Mask  # a window as the agent would cut it; only these are ever scored

    def __getitem__(self, chosen: Mask | Indices) -> "Examples":
        return Examples(self.rows, self.window_s, *(array[chosen] for array in self._arrays))

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        arrays = zip(*(part._arrays for part in parts), strict=True)
        return Examples(parts[0].rows, parts[0].window_s, *map(np.concatenate, arrays))

    @property
    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self.features, self.row_numbers, self.start_s, self.real

    def __len__(self) -> int:
        return len(self.real)

    def spread(self, row_values: Sequence[object]) -> NDArray[Any]:
        """From one value for each row to one for each example."""
        return np.array(row_values)[self.row_numbers]

    @cached_property
    def faults(self) -> NDArray[np.str_]:
        """Named as in the health message."""
        names = ["none" if row.condition == HEALTHY else row.condition for row in self.rows]
        return self.spread(names).astype(str)

    @cached_property
    def grades(self) -> FloatArray:
        """NaN where ungraded."""
        return self.spread([row.severity for row in self.rows]).astype(np.float64)

    @cached_property
    def recordings(self) -> Indices:
        """Equal for rows that read the same channels of the same file."""
        sources = [f"{row.path.resolve()}|{row.channels}" for row in self.rows]
        return np.unique(sources, return_inverse=True)[1][self.row_numbers]

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.faults.tolist()), key=lambda name: (name != "none", name)))

    @property
    def graded_faults(self) -> list[str]:
        """Those that the rows give in two or more grades."""
        pairs = {(r.condition, r.severity) for r in self.rows if r.severity is not None}
        counts = Counter(condition for condition, _ in pairs)
        return [fault for fault in self.classes if fault != "none" and counts[fault] > 1]

    def apart_from(self, held_out: Mask) -> Mask:
        """The examples that share no sample with any that is held out."""
        # Recordings are laid far apart on one time line, so that one search serves them all.
        times_s = self.start_s + self.recordings * (np.ptp(self.start_s) + 2 * self.window_s)
        held_s = np.sort(times_s[held_out])
        reach_s = self.window_s * (1 - TOUCHING)
        before, after = (held_s.searchsorted(times_s + side) for side in (-reach_s, reach_s))
        return np.asarray(before == after)


def condition_of(fault: str) -> str:
    """A class as the manifest names it."""
    return HEALTHY if fault == "none" else fault


def labelled_rows(rows: Sequence[Row], manifests: str) -> list[Row]:
    labelled = [row for row in rows if row.condition]
    if skipped := len(rows) - len(labelled):
        log.info("Skipped %d of %d rows: they have no condition.", skipped, len(rows))
    if not any(row.condition == HEALTHY for row in labelled):
        raise InputError(
            f"{manifests}: no row's condition is `healthy`. A model needs to know the sound "
            "machine: add recordings of it."
        )
    # "B1" and "b1" are one bearing, which must not pass for an unseen one.
    spellings = {row.bearing.casefold(): row.bearing for row in reversed(labelled) if row.bearing}
    return [replace(r, bearing=r.bearing and spellings[r.bearing.casefold()]) for r in labelled]


def load_examples(rows: Sequence[Row], machine: Machine, settings: TrainingSettings) -> Examples:
    log.info("Extracting features from %d recordings", len(rows))
    for row in rows:  # so that the first bad row is the one named, and at once
        read_windows(row, machine)
    jobs = (
        joblib.delayed(extract)(row, machine, settings.domains, settings.augmentation)
        for row in rows
    )
    results = joblib.Parallel(n_jobs=-1, return_as="generator")(jobs)
    parts = list(with_progress(results, "Features", len(rows)))
    for row, part in zip(rows, parts, strict=True):
        if not any(part.digests):
            raise InputError(
                f"{row.place}: {row.file} has no {machine.window_s:g} s window that passes the "
                "signal checks. Look at it with `spallwatch inspect`, or remove the row."
            )
    features, start_s, digests = (np.concatenate(column) for column in zip(*parts, strict=True))
    row_numbers = np.repeat(np.arange(len(rows)), [len(part.start_s) for part in parts])
    examples = Examples(rows, machine.window_s, features, row_numbers, start_s, digests != "")
    _refuse_overlaps_with_two_labels(examples[examples.real])
    examples = _without_repeats(examples, digests)
    _require_enough_windows(examples)
    return examples


def _require_enough_windows(examples: Examples) -> None:
    rows = [examples.rows[number] for number in examples.row_numbers[examples.real]]
    classes, grades = Counter(row.condition for row in rows), Counter(map(_label, rows))
    for row in rows:
        for label, count, least in (
            (row.condition, classes[row.condition], MIN_CLASS_WINDOWS),
            (_label(row), grades[_label(row)], MIN_GRADE_WINDOWS),
        ):
            if count < least:
                raise InputError(
                    f"{row.place}: {label} has too few windows: {count} of "
                    f"{examples.window_s:g} s, and training needs {least}. "
                    "Record more of it, or remove its rows."
                )


def _without_repeats(examples: Examples, digests: NDArray[np.str_]) -> Examples:
    """A window that is listed twice could land on both sides of a split."""
    first_seen: dict[str, int] = {}
    kept = np.ones(len(examples), dtype=bool)
    for index in np.flatnonzero(examples.real).tolist():
        first = first_seen.setdefault(digests[index], index)
        if first != index:
            _refuse_two_labels(examples, first, index)
            distance_s = np.abs(examples.start_s - examples.start_s[index])
            same_row = examples.row_numbers == examples.row_numbers[index]
            kept &= ~(same_row & (distance_s < examples.window_s * (1 - TOUCHING)))
    if repeats := np.count_nonzero(examples.real & ~kept):
        log.info("Left out %d windows that repeat earlier ones.", repeats)
    return examples[kept]


def _refuse_overlaps_with_two_labels(windows: Examples) -> None:
    for first, second in pairwise(np.lexsort((windows.start_s, windows.recordings))):
        apart_s = windows.start_s[second] - windows.start_s[first]
        if windows.recordings[first] == windows.recordings[second] and (
            apart_s < windows.window_s * (1 - TOUCHING)
        ):
            _refuse_two_labels(windows, first, second)


def _refuse_two_labels(examples: Examples, first: int, second: int) -> None:
    one, other = (examples.rows[number] for number in examples.row_numbers[[first, second]])
    if _label(one) != _label(other):
        raise InputError(
            f"{other.place}: {other.file} is labelled {_label(other)}, but the same samples are "
            f"{_label(one)} at {one.place} ({one.file}). Correct or remove one of the rows."
        )


def _label(row: Row) -> str:
    return f"{row.condition} {row.severity:g}" if row.severity else str(row.condition)
