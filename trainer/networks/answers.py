"""A model's raw outputs for many windows, against their labels."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from edge.diagnosis.detectors.classifier import offered_name
from edge.diagnosis.measure.prediction import Prediction
from edge.window import FloatArray
from trainer.data.examples import Examples, Mask


class Answers(NamedTuple):
    """The message's `model_fault`, `model_severity` (NaN for null), `novelty` and confidence."""

    faults: NDArray[np.str_]
    severities: FloatArray
    novelties: FloatArray
    confidences: FloatArray
    offered: NDArray[np.str_]  # the part that a fleet model would be heeded on, or ""

    @classmethod
    def of(cls, predictions: Sequence[Prediction]) -> Self:
        return cls(
            np.array([prediction.fault for prediction in predictions], dtype=str),
            np.array(
                [prediction.severity_of(prediction.fault) for prediction in predictions],
                dtype=float,
            ),
            np.array([prediction.novelty for prediction in predictions]),
            np.array([prediction.confidence for prediction in predictions], dtype=float),
            np.array([offered_name(prediction) or "" for prediction in predictions]),
        )

    @classmethod
    def joined(cls, parts: Sequence["Answers"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def right_type(self, truth: Examples) -> Mask:
        return np.asarray(self.faults == truth.faults)

    def right_grade(self, truth: Examples) -> Mask:
        """Type and grade both right. A fault that the manifest does not grade needs no grade."""
        graded = np.isin(truth.faults, truth.graded_faults) & ~np.isnan(truth.grades)
        return np.asarray(self.right_type(truth) & (~graded | (self.severities == truth.grades)))
