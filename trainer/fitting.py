"""From examples to int8 networks: the one procedure behind `train` and `evaluate`."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.features.domains import Block, feature_blocks
from edge.machine import Machine
from edge.model.networks import (
    AUTOENCODERS_GRAPH,
    Networks,
    NetworksDescription,
    Scaling,
)
from edge.window import FloatArray
from trainer.answers import Answers
from trainer.autoencoder import encoder_widths
from trainer.classifier import Fusion, train_fusion
from trainer.config import TrainingSettings
from trainer.descent import Tensor, as_tensors
from trainer.examples import Examples, Indices
from trainer.export import quantise, require_little_loss
from trainer.grader import TrainedGrader, grader_columns, probabilities, train_grader
from trainer.progress import with_progress
from trainer.scaling import fit_scaling
from trainer.splits import latest
from trainer.tuning import Tuned, tune

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.15
FAMILIAR_PERCENTILE = 99


class Outputs(NamedTuple):
    """What goes into the int8 autoencoders and comes out, a row for each example."""

    scaled: FloatArray
    rebuilt: FloatArray
    codes: dict[Block, FloatArray]


@dataclass(frozen=True)
class Fitted:
    networks: Networks
    float_fusion: Fusion
    graders: dict[str, TrainedGrader]
    tuned: dict[Block, Tuned]

    def answers(self, examples: Examples) -> Answers:
        """From the int8 graphs, by the agent's own code."""
        return Answers.of([self.networks.predict(row) for row in examples.features])

    def outputs(self, examples: Examples) -> Outputs:
        description, graph = self.networks.description, self.networks.graphs[AUTOENCODERS_GRAPH]
        scaled = description.scaling(examples.features)
        rebuilt, codes, _ = description.split(np.array([graph(row) for row in scaled]))
        by_block = zip(self.tuned, np.split(codes, len(self.tuned), axis=1), strict=True)
        return Outputs(scaled, rebuilt, dict(by_block))

    def float_answers(self, examples: Examples) -> Answers:
        """The same before quantisation, to measure what that costs."""
        description = self.networks.description
        scaled = description.scaling(examples.features)
        outputs = {AUTOENCODERS_GRAPH: self.float_fusion.run(_saturated(scaled)).numpy()}
        for grader, layers, _ in self.graders.values():
            points = _saturated(grader.project(scaled))
            outputs[grader.graph] = probabilities(points, layers).numpy()
        return Answers.of(
            [
                description.interpret(row, {name: rows[index] for name, rows in outputs.items()})
                for index, row in enumerate(scaled)
            ]
        )


def _saturated(inputs: FloatArray) -> Tensor:
    return as_tensors(np.clip(inputs, 0, 1))


def fit(examples: Examples, machine: Machine, settings: TrainingSettings, seed: int) -> Fitted:
    random = np.random.default_rng(seed)
    # These few windows score the GA's candidates, set the scale of novelty and test the export.
    held = latest(examples, HELD_OUT_SHARE, random)
    fitting, held_out = examples[examples.apart_from(held)], examples[held]
    blocks = feature_blocks(machine, settings.domains)
    scaling = fit_scaling(fitting.features, blocks, settings.log_scaling)
    scaled, held_scaled = scaling(fitting.features), scaling(held_out.features)
    classes = examples.classes

    tuned = {}
    for block in with_progress(blocks, "  Genetic search"):
        inputs = scaled[:, block.columns]
        own_seed = int(random.integers(2**31))
        widths = encoder_widths(inputs.shape[1], len(classes), settings)
        tuned[block] = tune(inputs, held_scaled[:, block.columns], widths, settings, own_seed)
    candidates = sum(best.candidates for best in tuned.values())
    log.info(
        "  tuned %d autoencoders from %d candidates; now training them", len(tuned), candidates
    )
    fusion = train_fusion(
        [best.layers for best in tuned.values()],
        [best.genes for best in tuned.values()],
        scaled,
        class_numbers(fitting, classes),
        settings,
        random,
    )
    graders = _train_graders(examples, scaling, machine, settings, random)
    graphs = {AUTOENCODERS_GRAPH: quantise(fusion.run, scaled)}
    graphs |= {each.grader.graph: each.graph for each in graders.values()}

    rebuilt = np.array([graphs[AUTOENCODERS_GRAPH](row)[: len(row)] for row in held_scaled])
    errors = np.mean((rebuilt - held_scaled) ** 2, axis=1)
    description = NetworksDescription(
        domains=settings.domains,
        scaling=scaling,
        classes=classes if len(classes) > 1 else (),
        graders={fault: each.grader for fault, each in graders.items()},
        familiar_error=float(np.percentile(errors, FAMILIAR_PERCENTILE)),
    )
    fitted = Fitted(Networks(description, graphs), fusion, graders, tuned)
    if description.classes:
        _check_export(fitted, held_out)
    return fitted


def _train_graders(
    examples: Examples,
    scaling: Scaling,
    machine: Machine,
    settings: TrainingSettings,
    random: np.random.Generator,
) -> dict[str, TrainedGrader]:
    graders: dict[str, TrainedGrader] = {}
    columns = grader_columns(machine, settings)
    for fault in examples.graded_faults:
        graded = (examples.faults == fault) & ~np.isnan(examples.grades)
        if len(np.unique(examples.grades[graded])) > 1:
            own = examples[graded | (examples.faults == "none")]
            grades = np.where(own.faults == "none", -np.inf, own.grades)
            # A user's name for a fault is no safe name for a member of a zip.
            name = f"grader-{len(graders) + 1}.tflite"
            scaled = scaling(own.features)
            graders[fault] = train_grader(name, scaled, grades, columns, settings, random)
    return graders


def _check_export(fitted: Fitted, held_out: Examples) -> None:
    before, after = fitted.float_answers(held_out), fitted.answers(held_out)
    for network, right in (("classifier", Answers.right_type), ("grader", Answers.right_grade)):
        counts = (int(right(answers, held_out).sum()) for answers in (before, after))
        require_little_loss(network, next(counts), next(counts), len(held_out))


def class_numbers(examples: Examples, classes: tuple[str, ...]) -> Indices:
    return np.array([classes.index(fault) for fault in examples.faults])
