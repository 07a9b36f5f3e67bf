"""How far off the grades are, counted in grades."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from edge.diagnosis.measure.prediction import Prediction, mean_of, steady_grade
from trainer.data.examples import Examples, Indices


@dataclass(frozen=True)
class GradeScores:
    exact: float
    within_one: float
    mean_error: float

    @classmethod
    def of(cls, ranks: Indices) -> Self:
        errors = np.abs(ranks[:, 0] - ranks[:, 1])
        return cls(float(np.mean(errors == 0)), float(np.mean(errors <= 1)), float(errors.mean()))


def grade_ranks(test: Examples, found: Sequence[Prediction], groups: Sequence[Indices]) -> Indices:
    """For each group of windows that is healthy or graded: its true rank, and the one it is given.

    Healthy is 0, and the smallest grade 1. Damage that the classifier misses is given 0.
    """
    ladders = {
        fault: sorted(
            {r.severity for r in test.rows if r.condition == fault and r.severity is not None}
        )
        for fault in test.graded_faults
    }

    def rank(fault: str, grade: float | None) -> int:
        known = ladders.get(fault, [])
        return 0 if fault == "none" else known.index(grade) + 1 if grade in known else 1

    ranks = []
    for group in groups:
        fault, grade = str(test.faults[group[0]]), float(test.grades[group[0]])
        if fault == "none" or (fault in ladders and not np.isnan(grade)):
            own = [found[index] for index in group]
            said = str(mean_of(own).fault)
            graded = said if "none" in (said, fault) else fault
            ranks.append((rank(fault, grade), rank(graded, steady_grade(own, graded))))
    return np.array(ranks, dtype=np.intp).reshape(-1, 2)
