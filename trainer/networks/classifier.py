"""The autoencoders side by side, and the softmax on their joined codes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from edge.window import FloatArray
from trainer.config import TrainingSettings
from trainer.data.examples import Indices
from trainer.networks.autoencoder import Genes, encode, sparse_cost
from trainer.networks.descent import (
    Layer,
    Tensor,
    activations,
    affine,
    cross_entropy,
    descend,
    new_layers,
)
from trainer.networks.tensors import tf

CODE_STEP = 1 / 256  # of a sigmoid in int8
SOFTMAX_DECAY = 1e-5
# Cross-entropy's weights beside the autoencoders' own costs. Clean inputs teach the fine
# distinctions. Noisy ones keep it off any one feature, which a new bearing may not share.
CLEAN_WEIGHT = 0.2
NOISY_WEIGHT = 0.01


class Fusion(NamedTuple):
    autoencoders: list[list[Layer]]
    softmax: list[Layer]  # its one layer, or none without a classifier

    def run(self, scaled: Tensor) -> Tensor:
        """The reconstruction, the codes and the probabilities, as one vector."""
        rebuilt, codes = [], []
        for layers, inputs in zip(self.autoencoders, self.split(scaled), strict=True):
            outputs = activations(inputs, layers)
            rebuilt.append(outputs[-1])
            codes.append(outputs[len(layers) // 2 - 1])
        joined = tf.concat(codes, axis=-1)
        probabilities = [tf.nn.softmax(affine(joined, layer)) for layer in self.softmax]
        return tf.concat([*rebuilt, joined, *probabilities], axis=-1)

    def split(self, scaled: Tensor) -> list[Tensor]:
        widths = [layers[0][0].shape[-2] for layers in self.autoencoders]
        return list(tf.split(scaled, widths, axis=-1))

    def codes(self, scaled: Tensor) -> Tensor:
        return tf.concat(list(map(encode, self.split(scaled), self.autoencoders)), axis=-1)


def balanced_draw(
    labels: Indices, random: np.random.Generator
) -> Callable[[tuple[int, int]], Indices]:
    """Draws every label equally often, however many windows each has."""
    chances = 1 / np.bincount(labels)[labels]
    return lambda shape: random.choice(len(labels), shape, p=chances / chances.sum())


def train_fusion(
    autoencoders: list[list[Layer]],
    genes: Sequence[Genes],
    scaled: FloatArray,
    labels: Indices,
    settings: TrainingSettings,
    random: np.random.Generator,
) -> Fusion:
    classes = int(labels.max()) + 1
    targets, draw = np.eye(classes)[labels], balanced_draw(labels, random)
    code_units = sum(layers[len(layers) // 2][0].shape[0] for layers in autoencoders)
    guided = settings.fine_tuning and classes > 1

    def draw_windows(shape: tuple[int, int]) -> tuple[FloatArray, ...]:
        chosen = draw(shape)
        clean = scaled[chosen]
        return clean, random.normal(clean, settings.input_noise), targets[chosen]

    softmax = new_layers([code_units, classes], random) if guided else []
    start = Fusion(autoencoders, softmax)
    fusion = descend(_joint_cost, start, draw_windows, settings.autoencoder_steps, list(genes))
    if classes == 1 or guided:
        return fusion
    codes = fusion.codes(tf.cast(scaled, tf.float32)).numpy()
    return fusion._replace(
        softmax=[train_softmax(codes, labels, settings.classifier_steps, random)]
    )


def train_softmax(
    codes: FloatArray, labels: Indices, steps: int, random: np.random.Generator
) -> Layer:
    """Rounding noise is added, so that it leans on no difference that int8 will lose."""
    targets, draw = np.eye(labels.max() + 1)[labels], balanced_draw(labels, random)
    means, deviations = codes.mean(axis=0), codes.std(axis=0) + CODE_STEP

    def draw_codes(shape: tuple[int, int]) -> tuple[FloatArray, FloatArray]:
        chosen = draw(shape)
        noisy = codes[chosen] + random.normal(0, CODE_STEP / 2, (*shape, codes.shape[1]))
        return (noisy - means) / deviations + 0.5, targets[chosen]

    start = (np.zeros((codes.shape[1], targets.shape[1])), np.zeros((1, targets.shape[1])))
    weights, biases = descend(_softmax_cost, start, draw_codes, steps)
    weights = weights / deviations[:, None]
    return weights, biases + (0.5 - means) @ weights


def _softmax_cost(layer: Layer, batch: tuple[Tensor, Tensor], _: object) -> Tensor:
    codes, targets = batch
    decay = SOFTMAX_DECAY * tf.reduce_sum(tf.square(layer[0]))
    return cross_entropy(affine(codes, layer), targets) + decay


def _joint_cost(fusion: Fusion, batch: tuple[Tensor, ...], genes: list[Genes]) -> Tensor:
    scaled, noisy, targets = batch
    cost = sum(map(sparse_cost, fusion.autoencoders, fusion.split(scaled), genes))
    for layer in fusion.softmax:
        for weight, inputs in ((CLEAN_WEIGHT, scaled), (NOISY_WEIGHT, noisy)):
            cost += weight * cross_entropy(affine(fusion.codes(inputs), layer), targets)
    return cost
