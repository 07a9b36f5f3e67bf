"""From examples to int8 networks: the one procedure behind `train` and `evaluate`."""

import logging
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from edge.diagnosis.measure.prediction import Prediction, mean_of
from edge.features.domains import Block
from edge.model.networks import (
    AUTOENCODERS_GRAPH,
    Graph,
    GraphT,
    Networks,
    NetworksDescription,
    Scaling,
)
from edge.window import FloatArray
from trainer.config import TrainingSettings
from trainer.data.examples import Examples, Indices, Mask, with_progress
from trainer.data.splits import inner_splits, latest
from trainer.networks.answers import Answers
from trainer.networks.autoencoder import encoder_widths
from trainer.networks.classifier import Fusion, train_fusion
from trainer.networks.export import FloatGraph, fit_scaling, in_float, quantise, require_little_loss
from trainer.networks.grader import (
    TrainedGrader,
    grader_columns,
    probabilities,
    train_grader,
    train_speed_graders,
)
from trainer.search.held_out import Designed, Side, search_design, train_design
from trainer.search.reconstruction import Tuned, tune

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.15
FAMILIAR_PERCENTILE = 99
DECIDED = 0.6


class Outputs(NamedTuple):
    """What goes into the int8 autoencoders and comes out, a row for each example."""

    scaled: FloatArray
    rebuilt: FloatArray
    codes: dict[Block, FloatArray]


@dataclass(frozen=True)
class Fitted:
    networks: Networks[Graph]
    float_networks: Networks[FloatGraph]  # the same before quantisation, to measure what that costs
    blocks: Sequence[Block]
    search: dict[Block, Tuned] | Designed

    def answers(self, examples: Examples) -> Answers:
        """From the int8 graphs, by the agent's own code."""
        return Answers.of(_scored_predictions(self.networks, examples))

    def float_answers(self, examples: Examples) -> Answers:
        return Answers.of(_scored_predictions(self.float_networks, examples))

    def outputs(self, examples: Examples) -> Outputs:
        description, graph = self.networks.description, self.networks.graphs[AUTOENCODERS_GRAPH]
        scaled = description.scaling(examples.features)
        rebuilt, codes, _ = description.split(np.array([graph(row) for row in scaled]))
        by_block = zip(self.blocks, np.split(codes, len(self.blocks), axis=1), strict=True)
        return Outputs(scaled, rebuilt, dict(by_block))


def predictions(networks: Networks[GraphT], examples: Examples) -> list[Prediction]:
    return [
        networks.predict(features, rpm, dict(zip(examples.struck, strikes, strict=True)))
        for features, rpm, strikes in zip(
            examples.features, examples.rpm, examples.strikes, strict=True
        )
    ]


def _scored_predictions(networks: Networks[GraphT], examples: Examples) -> list[Prediction]:
    found = predictions(networks, examples)
    if not examples.is_fleet:
        return found
    return [mean_of([found[index] for index in own]) for own in examples.by_recording]


def fit(examples: Examples, settings: TrainingSettings, seed: int) -> Fitted:
    random = np.random.default_rng(seed)
    # No network is fitted to these few windows, so they can set the scale of novelty, test the
    # export, and score a search by reconstruction.
    held = latest(examples, HELD_OUT_SHARE, random)
    fitting, held_out = examples[examples.apart_from(held)], examples[held]
    scaling = fit_scaling(fitting.features, examples.blocks, settings.log_scaling)
    scaled, held_scaled = scaling(fitting.features), scaling(held_out.features)
    classes = fitting.classes

    fusion, search = _design(fitting, scaled, settings, seed) or _tune(
        fitting, scaled, held_scaled, settings, random
    )
    graph = quantise(fusion.run, scaled)
    rebuilt = np.array([graph(row)[: len(row)] for row in held_scaled])
    errors = np.mean((rebuilt - held_scaled) ** 2, axis=1)

    def with_graders(graders: dict[str, list[TrainedGrader]]) -> Fitted:
        trained = [each for own in graders.values() for each in own]
        graphs = {AUTOENCODERS_GRAPH: graph} | {each.grader.graph: each.graph for each in trained}
        floats = {AUTOENCODERS_GRAPH: in_float(fusion.run)}
        floats |= {
            t.grader.graph: in_float(partial(probabilities, layers=t.layers)) for t in trained
        }
        description = NetworksDescription(
            domains=settings.fleet_domains if examples.is_fleet else settings.domains,
            scaling=scaling,
            classes=classes if len(classes) > 1 else (),
            graders={fault: own[0].grader for fault, own in graders.items()},
            speed_graders={f: [each.grader for each in own[1:]] for f, own in graders.items()},
            familiar_error=float(np.percentile(errors, FAMILIAR_PERCENTILE)),
            fleet=np.unique(examples.machine_names).tolist() if examples.is_fleet else (),
        )
        networks = Networks(description, graphs)
        return Fitted(networks, Networks(description, floats), examples.blocks, search)

    checked = _train_graders(fitting, scaling, settings, deepcopy(random))
    if len(classes) > 1:
        _check_export(with_graders(checked), held_out)
    # To reach an untrained speed, a grader needs every window of the trained ones.
    any_speed = _train_graders(replace(examples, struck=()), scaling, settings, random)
    shipped = with_graders({f: [*own, *checked.get(f, [])[1:]] for f, own in any_speed.items()})
    _check_graders_for_any_speed(shipped, held_out)
    return shipped


def _design(
    fitting: Examples, scaled: FloatArray, settings: TrainingSettings, seed: int
) -> tuple[Fusion, Designed] | None:
    """None if there is nothing to hold out, or the classes are not to shape the codes."""
    held_out, masks = inner_splits(fitting)
    if not (masks and settings.search.fitness == "held_out" and settings.fine_tuning):
        return None
    classes = len(fitting.classes)

    def side(chosen: Mask) -> Side:
        labels = class_numbers(fitting, fitting.classes)[chosen]
        return Side(scaled[chosen], labels, balancing_weights(fitting[chosen]))

    splits = [(side(~mask), side(mask & fitting.real)) for mask in masks]
    best = search_design(splits, held_out, fitting.blocks, classes, settings, seed)
    log.info("  chose among %d candidates on unseen %s; now training it", best.candidates, held_out)
    whole = side(np.ones(len(fitting), dtype=bool))
    return train_design(best.design, whole, classes, settings.autoencoder_steps, seed), best


def _tune(
    fitting: Examples,
    scaled: FloatArray,
    held_scaled: FloatArray,
    settings: TrainingSettings,
    random: np.random.Generator,
) -> tuple[Fusion, dict[Block, Tuned]]:
    tuned = {}
    for block in with_progress(fitting.blocks, "  Genetic search"):
        inputs = scaled[:, block.columns]
        own_seed = int(random.integers(2**31))
        widths = encoder_widths(inputs.shape[1], len(fitting.classes), settings)
        tuned[block] = tune(inputs, held_scaled[:, block.columns], widths, settings, own_seed)
    candidates = sum(best.candidates for best in tuned.values())
    log.info(
        "  tuned %d autoencoders from %d candidates; now training them", len(tuned), candidates
    )
    fusion = train_fusion(
        [best.layers for best in tuned.values()],
        [best.genes for best in tuned.values()],
        scaled,
        class_numbers(fitting, fitting.classes),
        settings,
        random,
    )
    return fusion, tuned


def balancing_weights(examples: Examples) -> FloatArray:
    """With them each class counts alike, and each machine within a class."""
    labels = np.unique(examples.faults, return_inverse=True)[1]
    machines = np.unique(examples.machine_names, return_inverse=True)[1]
    groups = machines * (labels.max() + 1) + labels
    weights = 1 / np.bincount(groups)[groups]
    return np.asarray(weights / np.bincount(labels, weights)[labels])


def _train_graders(
    examples: Examples, scaling: Scaling, settings: TrainingSettings, random: np.random.Generator
) -> dict[str, list[TrainedGrader]]:
    """For each fault, its grader for any speed, then those for one speed each."""
    graders: dict[str, list[TrainedGrader]] = {}
    for fault in examples.graded_faults:
        graded = (examples.faults == fault) & ~np.isnan(examples.grades)
        if len(np.unique(examples.grades[graded])) > 1:
            own = examples[graded | (examples.faults == "none")]
            grades = np.where(own.faults == "none", -np.inf, own.grades)
            # A user's name for a fault is no safe name for a member of a zip.
            stem = f"grader-{len(graders) + 1}"
            scaled, columns = scaling(own.features), grader_columns(own.machines[0], settings)
            graders[fault] = [
                train_grader(f"{stem}.tflite", scaled, grades, columns, settings, random)
            ]
            if fault in own.struck:
                strikes = own.strikes[:, own.struck.index(fault)]
                graders[fault] += train_speed_graders(
                    stem, scaled, strikes, grades, own.rpm, own.real, settings, random
                )
    return graders


def _check_export(fitted: Fitted, held_out: Examples) -> None:
    before, after = fitted.float_answers(held_out), fitted.answers(held_out)
    held_out, unit = held_out.scored, "recordings" if held_out.is_fleet else "windows"
    # Many of a fleet's recordings are toss-ups, which any rounding tips, and nothing heeds those.
    counted = before.confidences >= DECIDED * held_out.is_fleet
    for network, right in (("classifier", Answers.right_type), ("grader", Answers.right_grade)):
        counts = (int(right(answers, held_out)[counted].sum()) for answers in (before, after))
        require_little_loss(network, next(counts), next(counts), int(counted.sum()), unit)


def _check_graders_for_any_speed(fitted: Fitted, held_out: Examples) -> None:
    """They are trained after `_check_export`, which at a trained speed would not use them."""
    for fault in fitted.networks.description.graders:
        own = held_out[(held_out.faults == fault) & ~np.isnan(held_out.grades)]
        before, after = (
            [networks.predict(features) for features in own.features]
            for networks in (fitted.float_networks, fitted.networks)
        )
        counted = np.array([max(each.grades[fault].values()) >= DECIDED for each in before], bool)
        float_right, int8_right = (
            int((own.grades == [each.severity_of(fault) for each in found])[counted].sum())
            for found in (before, after)
        )
        require_little_loss(f"grader of {fault}", float_right, int8_right, int(counted.sum()))


def class_numbers(examples: Examples, classes: tuple[str, ...]) -> Indices:
    return np.array([classes.index(fault) for fault in examples.faults])
