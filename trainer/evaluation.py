"""Scores of the whole training method on windows that it has not seen."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from edge.machine import Machine
from edge.model.model_file import Validation
from trainer.answers import Answers
from trainer.config import TrainingSettings
from trainer.examples import Examples
from trainer.fitting import Fitted, fit
from trainer.splits import Fold

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    """Precision, recall and F1 are means over the classes."""

    accuracy: float
    precision: float
    recall: float
    macro_f1: float

    @classmethod
    def of(cls, truth: NDArray[np.str_], found: NDArray[np.str_]) -> "Scores":
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            truth, found, labels=np.unique(truth), average="macro", zero_division=0
        )
        return cls(float(np.mean(truth == found)), float(precision), float(recall), float(f1))


@dataclass(frozen=True)
class Evaluation:
    """Each figure is over the test windows of all folds together."""

    split: str
    folds: Sequence[Fold]
    models: Sequence[Fitted]  # one for each fold

    @cached_property
    def truth(self) -> Examples:
        return Examples.joined([fold.test for fold in self.folds])

    @cached_property
    def answers(self) -> Answers:
        pairs = zip(self.models, self.folds, strict=True)
        return Answers.joined([model.answers(fold.test) for model, fold in pairs])

    @cached_property
    def float_answers(self) -> Answers:
        pairs = zip(self.models, self.folds, strict=True)
        return Answers.joined([model.float_answers(fold.test) for model, fold in pairs])

    @property
    def scores(self) -> Scores:
        return Scores.of(self.truth.faults, self.answers.faults)

    @property
    def type_and_grade_accuracy(self) -> float:
        return float(self.answers.right_grade(self.truth).mean())

    @property
    def missed_damage(self) -> float:
        """The share of damaged windows called healthy."""
        return float(np.mean(self.answers.faults[self.truth.faults != "none"] == "none"))

    @property
    def false_alarms(self) -> float:
        """The share of healthy windows called damaged."""
        return float(np.mean(self.answers.faults[self.truth.faults == "none"] != "none"))

    def fold_scores(self) -> list[Scores]:
        ends = np.cumsum([len(fold.test) for fold in self.folds])[:-1]
        pairs = zip(self.folds, np.split(self.answers.faults, ends), strict=True)
        return [Scores.of(fold.test.faults, found) for fold, found in pairs]

    def reconstruction_mse(self) -> dict[str, float]:
        """Of each int8 autoencoder, on features scaled to 0..1."""
        parts = [m.outputs(fold.test) for m, fold in zip(self.models, self.folds, strict=True)]
        errors = np.concatenate([(part.rebuilt - part.scaled) ** 2 for part in parts])
        return {b.name: float(errors[:, b.columns].mean()) for b in self.models[0].tuned}

    def validation(self) -> Validation:
        return Validation(
            split=self.split,
            unseen_bearings=not self.shared_bearings() and all(r.bearing for r in self.truth.rows),
            windows=len(self.truth),
            accuracy=self.scores.accuracy,
            macro_f1=self.scores.macro_f1,
            false_alarms=self.false_alarms,
        )

    def shared_bearings(self) -> list[str]:
        shared: set[str] = set()
        for fold in self.folds:
            shared |= _bearings(fold.training) & _bearings(fold.test)
        return sorted(shared)

    def leaks(self) -> list[str]:
        """What the two sides of the split still have in common."""
        found = []
        if any(
            np.isin(fold.test.recordings, fold.training.recordings).any() for fold in self.folds
        ):
            found.append("Test windows come from the same recordings as training windows.")
        if not all(row.bearing for row in self.truth.rows):
            found.append("Not every row names its `bearing`, so one may be on both sides.")
        if shared := self.shared_bearings():
            found.append(
                f"These bearings are on both sides: {', '.join(shared)}. The model may know "
                "them by sight, so expect less on the next one."
            )
        specimens = {(r.condition, r.severity, r.bearing) for r in self.truth.rows if r.severity}
        if self.truth.graded_faults and len(specimens) == len({s[:2] for s in specimens}):
            found.append("Each grade is one bearing, so a grade is also that bearing's identity.")
        return [*found, "Both sides come from the manifest's machines, sensors and mountings."]


def evaluate_folds(
    split: str, folds: Sequence[Fold], machine: Machine, settings: TrainingSettings, seed: int
) -> Evaluation:
    models = []
    for number, fold in enumerate(folds, 1):
        log.info("Test %d of %d: training without %s", number, len(folds), fold.name)
        models.append(fit(fold.training, machine, settings, seed))
    return Evaluation(split, folds, models)


def _bearings(examples: Examples) -> set[str]:
    names = (examples.rows[number].bearing for number in np.unique(examples.row_numbers))
    return {name for name in names if name}
