"""The trained part of a model. Scaling and LDA stay in float; only the graphs are int8."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import PositiveFloat

from edge.diagnosis.prediction import Prediction
from edge.features.domains import Domain, feature_blocks
from edge.machine import Machine
from edge.model.graph import Graph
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
    """The autoencoders' graph gives the reconstruction, the codes, then the probabilities."""

    domains: tuple[Domain, ...]
    scaling: Scaling
    classes: tuple[str, ...]  # named as in `fault`; empty without a classifier
    graders: dict[str, Grader]
    familiar_error: PositiveFloat  # 99 % of held-out training windows reconstruct within this

    def split(self, output: FloatArray) -> list[FloatArray]:
        ends = [len(self.scaling.lows), output.shape[-1] - len(self.classes)]
        return np.split(output, ends, axis=-1)

    def interpret(self, scaled: FloatArray, outputs: Mapping[str, FloatArray]) -> Prediction:
        reconstruction, _, probabilities = self.split(outputs[AUTOENCODERS_GRAPH])
        return Prediction(
            # The graph's input saturates, so the error is taken out here, against the true one.
            novelty=float(np.mean((reconstruction - scaled) ** 2)) / self.familiar_error,
            fault=self.classes[int(probabilities.argmax())] if self.classes else None,
            confidence=float(probabilities.max()) if self.classes else None,
            grades={fault: g.grade(outputs[g.graph]) for fault, g in self.graders.items()},
        )


@dataclass(frozen=True)
class Networks:
    description: NetworksDescription
    graphs: Mapping[str, Graph]

    def predict(self, features: FloatArray) -> Prediction:
        scaled = self.description.scaling(features)
        inputs = {g.graph: g.project(scaled) for g in self.description.graders.values()}
        inputs[AUTOENCODERS_GRAPH] = scaled
        outputs = {name: self.graphs[name](values) for name, values in inputs.items()}
        return self.description.interpret(scaled, outputs)

    def try_out(self, machine: Machine) -> None:
        """Raises ValueError or LookupError now, not in service, if the parts do not fit."""
        self.predict(np.zeros(feature_blocks(machine, self.description.domains)[-1].stop))
