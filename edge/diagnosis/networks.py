"""The trained part of a model. Scaling and LDA stay in float; only the graphs are int8."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import PositiveFloat

from edge.diagnosis.graph import Graph
from edge.diagnosis.opinion import Opinion
from edge.features.domains import Domain, feature_blocks
from edge.machine import Machine
from edge.settings import Settings
from edge.window import FloatArray

AUTOENCODERS_GRAPH = "autoencoders.tflite"


class Scaling(Settings):
    """Maps each feature's training range to 0..1, after compressing it above its knee."""

    knees: tuple[PositiveFloat | None, ...]
    lows: tuple[float, ...]
    spans: tuple[PositiveFloat, ...]

    @cached_property
    def _arrays(self) -> FloatArray:
        return np.array([self.knees, self.lows, self.spans], dtype=np.float64)

    def __call__(self, features: FloatArray) -> FloatArray:
        knees, lows, spans = self._arrays
        return np.asarray((compress(features, knees) - lows) / spans)


def compress(features: FloatArray, knees: FloatArray) -> FloatArray:
    """Logarithmic well above the knee and defined for any sign. A NaN knee changes nothing."""
    return np.where(np.isnan(knees), features, np.arcsinh(features / knees))


class Grader(Settings):
    """One fault's LDA projection. Its graph gives a probability for healthy, then each grade."""

    graph: str
    grades: tuple[float, ...]
    weights: tuple[tuple[float, ...], ...]  # LDA dimensions × scaled features
    offsets: tuple[float, ...]

    @cached_property
    def _weights(self) -> FloatArray:
        return np.array(self.weights)

    def project(self, scaled: FloatArray) -> FloatArray:
        return np.asarray(scaled @ self._weights.T + self.offsets)

    def grade(self, probabilities: FloatArray) -> float:
        return self.grades[int(probabilities[-len(self.grades) :].argmax())]


class NetworksDescription(Settings):
    domains: tuple[Domain, ...]
    scaling: Scaling
    classes: tuple[str, ...]  # named as in `fault`; empty without a classifier
    graders: dict[str, Grader]
    familiar_error: PositiveFloat  # 99 % of held-out training windows reconstruct within this


class Outputs(NamedTuple):
    """The parts of the autoencoders' output vector, in order."""

    reconstruction: FloatArray
    codes: FloatArray
    probabilities: FloatArray

    @classmethod
    def split(cls, joined: FloatArray, features: int, classes: int) -> "Outputs":
        return cls(*np.split(joined, [features, joined.shape[-1] - classes], axis=-1))


@dataclass(frozen=True)
class Networks:
    description: NetworksDescription
    graphs: Mapping[str, Graph]

    def run(self, scaled: FloatArray) -> Outputs:
        joined = self.graphs[AUTOENCODERS_GRAPH](scaled)
        return Outputs.split(joined, len(scaled), len(self.description.classes))

    def opinion(self, features: FloatArray) -> Opinion:
        description = self.description
        scaled = description.scaling(features)
        reconstruction, _, probabilities = self.run(scaled)
        classes = description.classes
        return Opinion(
            # The graph's input saturates, so the error is taken out here, against the true one.
            novelty=float(np.mean((reconstruction - scaled) ** 2)) / description.familiar_error,
            fault=classes[int(probabilities.argmax())] if classes else None,
            confidence=float(probabilities.max()) if classes else None,
            grades={
                fault: grader.grade(self.graphs[grader.graph](grader.project(scaled)))
                for fault, grader in description.graders.items()
            },
        )

    def try_out(self, machine: Machine) -> None:
        """Raises ValueError or LookupError now, not in service, if the parts do not fit."""
        self.opinion(np.zeros(feature_blocks(machine, self.description.domains)[-1].stop))
