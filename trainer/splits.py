"""Ways to keep windows from training, so that they can test it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from trainer.examples import MIN_GRADE_WINDOWS, Examples, Mask, condition_of

HELD_OUT_SHARE = 1 / 3
BEARING_FOLDS = 3


@dataclass(frozen=True)
class Fold:
    name: str
    training: Examples
    test: Examples


def strictest_split(examples: Examples) -> str:
    """By bearing if every class has two to spare one; otherwise by time."""
    if not all(row.bearing for row in examples.rows):
        return "time"
    masks = _by_bearing(examples).values()
    return "time" if any(_untrained(examples, examples[~mask]) for mask in masks) else "bearing"


def make_folds(examples: Examples, split: str, seed: int, window_folds: int = 0) -> list[Fold]:
    random = np.random.default_rng(seed)
    if split == "windows":
        masks = _by_windows(examples, window_folds, random)
    elif split == "time":
        masks = {"the last third": latest(examples, HELD_OUT_SHARE, random)}
    else:
        values = _column(examples, split)
        masks = (
            _by_bearing(examples)
            if split == "bearing"
            else {f"{split} = {value}": values == value for value in np.unique(values)}
        )
    folds = []
    for name, mask in masks.items():
        held_out = mask & examples.real
        if not held_out.any():
            raise InputError(
                f"--split {split}: too few windows are left for {name}. Use fewer folds."
            )
        training = examples[~mask & examples.apart_from(held_out)]
        if untrained := _untrained(examples, training):
            raise InputError(
                f"--split {split}: holding out {name} leaves {', '.join(untrained)} untrained. "
                "Add recordings of it on the other side, or choose another split."
            )
        folds.append(Fold(name, training, examples[held_out]))
    return folds


def latest(examples: Examples, share: float, random: np.random.Generator) -> Mask:
    """A share of each class and grade, taken from the ends of its recordings."""
    # Counted from each recording's end, in shares of its length, so that all give alike.
    from_end = np.zeros(len(examples))
    for recording in np.unique(examples.recordings):
        own = np.flatnonzero(examples.real & (examples.recordings == recording))
        from_end[own[np.argsort(-examples.start_s[own])]] = (np.arange(len(own)) + 0.5) / len(own)
    time_ms = examples.spread([row.time_ms or 0 for row in examples.rows]).astype(np.int64)
    order = np.lexsort((random.random(len(examples)), -time_ms, from_end))
    chosen = np.zeros(len(examples), dtype=bool)
    for group in _groups(examples):
        own = order[group[order]]
        chosen[own[: min(max(round(share * len(own)), 1), len(own) - 1)]] = True
    return chosen


def _untrained(examples: Examples, training: Examples) -> list[str]:
    counts = Counter(training.faults[training.real].tolist())
    return [condition_of(fault) for fault in examples.classes if counts[fault] < MIN_GRADE_WINDOWS]


def _groups(examples: Examples) -> list[Mask]:
    """The real windows of each class and grade."""
    labels = np.char.add(examples.faults, examples.grades.astype(str))
    return [examples.real & (labels == label) for label in np.unique(labels)]


def _by_windows(examples: Examples, folds: int, random: np.random.Generator) -> dict[str, Mask]:
    parts = np.full(len(examples), -1)
    for group in _groups(examples):
        parts[group] = random.permutation(np.count_nonzero(group)) % (folds or 3)
    if not folds:
        return {"a random third": parts == 0}
    return {f"fold {part + 1}": parts == part for part in range(folds)}


def _bearings_by_class(examples: Examples) -> dict[str, list[str]]:
    """In order of grade, so that dealing them out gives each fold every grade that it can."""
    found: dict[str, list[str]] = {}
    for row in sorted(examples.rows, key=lambda row: row.severity or 0):
        bearings = found.setdefault(str(row.condition), [])
        if row.bearing not in bearings:
            bearings.append(str(row.bearing))
    return found


def _by_bearing(examples: Examples) -> dict[str, Mask]:
    part_of: dict[str, int] = {}
    for bearings in _bearings_by_class(examples).values():
        for index, bearing in enumerate(bearings):
            part_of.setdefault(bearing, index % BEARING_FOLDS)
    parts = examples.spread([part_of[str(row.bearing)] for row in examples.rows])
    return {
        f"bearings {', '.join(b for b in part_of if part_of[b] == part)}": parts == part
        for part in sorted(set(part_of.values()))
    }


def _column(examples: Examples, name: str) -> NDArray[np.str_]:
    for row in examples.rows:
        if name not in row.columns:
            raise InputError(
                f"--split {name}: the manifest has no such column. "
                f"Choose windows, time or one of: {', '.join(row.columns)}."
            )
        if not (row.bearing if name == "bearing" else row.columns[name]):
            raise InputError(f"{row.place}: `{name}` is empty, so --split {name} cannot place it.")
    return examples.spread([row.columns[name] for row in examples.rows])
