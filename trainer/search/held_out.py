"""The genetic search for a whole classifier, scored on machines or bearings that it has not seen.

A generation is trained as one graph. Every candidate has the widest layers, and masks that switch
off the units and domains that its genes leave out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge.features.domains import Block
from edge.window import FloatArray
from trainer.config import TrainingSettings
from trainer.data.examples import Indices
from trainer.networks.autoencoder import Genes, encoder_widths, sparse_cost
from trainer.networks.classifier import CLEAN_WEIGHT, NOISY_WEIGHT, Fusion
from trainer.networks.descent import Tensor, affine, as_tensors, descend, new_layers
from trainer.networks.tensors import tf
from trainer.search.genetic import evolve
from trainer.search.reconstruction import decode

# The ranges of the genes that follow the autoencoders' three. Then comes one for each domain.
WIDTH_SHARE = (0.125, 0.5)  # of `hidden_units`, then of `code_units`
# Machines differ far more than bearings. A candidate is trained too briefly to show that with
# little noise it would end up sure of its own machines' quirks.
INPUT_NOISE = {"bearings": (0.05, 0.5), "machines": (0.3, 0.5)}
NOISY_SHARE = {"bearings": (0.05, 1.0), "machines": (0.5, 1.0)}  # of the cross-entropy
DROPPED_BELOW = 0.25
NEVER_DROPPED = ("new_lines", "impacts")  # with either gone, other trouble passes for a ball
FIRST_DOMAIN_GENE = 7


class Side(NamedTuple):
    """Examples as the networks see them."""

    scaled: FloatArray
    labels: Indices
    weights: FloatArray  # which make each class count alike, and each machine within it


@dataclass(frozen=True)
class Design:
    """One chromosome, read out."""

    genes: Genes
    widths: dict[Block, list[int]]  # of each encoder
    input_noise: float
    noisy_share: float
    domains: tuple[str, ...]  # whose codes reach the softmax


@dataclass(frozen=True)
class Designed:
    design: Design
    held_out: str  # "machines" or "bearings"
    best_loss_by_generation: Sequence[float]
    candidates: int


def read_design(
    chromosome: FloatArray,
    held_out: str,
    blocks: Sequence[Block],
    classes: int,
    settings: TrainingSettings,
) -> Design:
    hidden, code, noise, share = (
        float(np.interp(gene, (0, 1), span))
        for gene, span in zip(
            chromosome[3:FIRST_DOMAIN_GENE],
            (WIDTH_SHARE, WIDTH_SHARE, INPUT_NOISE[held_out], NOISY_SHARE[held_out]),
            strict=True,
        )
    )
    widths = {}
    for block in blocks:
        inputs, *layers, last = encoder_widths(block.stop - block.start, classes, settings)
        shrunk = [max(round(hidden * units), 1) for units in layers]
        widths[block] = [inputs, *shrunk, max(round(code * last), 1)]
    domain_genes = chromosome[FIRST_DOMAIN_GENE:]
    is_used = domain_genes >= min(DROPPED_BELOW, domain_genes.max())
    is_used |= np.isin(_domains(blocks), NEVER_DROPPED)
    domains = tuple(name for name, used in zip(_domains(blocks), is_used, strict=True) if used)
    return Design(Genes(*map(float, decode(chromosome[:3]))), widths, noise, share, domains)


def search_design(
    splits: Sequence[tuple[Side, Side]],
    held_out: str,
    blocks: Sequence[Block],
    classes: int,
    settings: TrainingSettings,
    seed: int,
) -> Designed:
    """Each split has a side to train on and one to score on. The loss is the Brier score, which
    unlike accuracy also punishes a candidate for being sure when it is wrong."""
    genes = FIRST_DOMAIN_GENE + len(_domains(blocks))
    widest = read_design(np.ones(genes), held_out, blocks, classes, settings)
    steps = settings.search.held_out_steps
    tried: list[tuple[float, Design]] = []

    def losses(chromosomes: FloatArray) -> FloatArray:
        designs = [read_design(each, held_out, blocks, classes, settings) for each in chromosomes]
        found = np.zeros(len(designs))
        for training, test in splits:
            fusion = _train(designs, widest, training, classes, steps, seed)
            logits = affine(fusion.codes(as_tensors(test.scaled)), fusion.softmax[0])
            errors = (tf.nn.softmax(logits).numpy() - np.eye(classes)[test.labels]) ** 2
            found += np.average(errors.sum(axis=-1), axis=-1, weights=test.weights) / len(splits)
        tried.extend(zip(found, designs, strict=True))
        return found

    search = settings.search.model_copy(update={"good_enough_mse": None})
    history = evolve(losses, genes, search, seed, by_roulette=False)
    return Designed(min(tried, key=lambda each: each[0])[1], held_out, history, len(tried))


def train_design(design: Design, training: Side, classes: int, steps: int, seed: int) -> Fusion:
    fusion = _train([design], design, training, classes, steps, seed)
    alone: Fusion = tf.nest.map_structure(lambda array: array[0], fusion)
    return alone


def _domains(blocks: Sequence[Block]) -> list[str]:
    return list(dict.fromkeys(block.domain for block in blocks))


def _train(
    designs: Sequence[Design], widest: Design, training: Side, classes: int, steps: int, seed: int
) -> Fusion:
    """All start from the same weights and see the same batches, so only their genes part them."""
    random = np.random.default_rng(seed)
    start = Fusion(
        [new_layers([*widths, *widths[-2::-1]], random) for widths in widest.widths.values()],
        new_layers([sum(widths[-1] for widths in widest.widths.values()), classes], random),
    )
    own_masks = (_masks(design, widest, classes) for design in designs)
    masks = tf.nest.map_structure(lambda *arrays: np.stack(arrays), *own_masks)
    genes = Genes(*np.array([design.genes for design in designs]).T)
    noises, shares = np.array([(each.input_noise, each.noisy_share) for each in designs]).T
    chances = training.weights / training.weights.sum()

    def draw(shape: tuple[int, int]) -> tuple[FloatArray, ...]:
        chosen = random.choice(len(chances), shape, p=chances)
        scaled = training.scaled[chosen]
        return (
            scaled,
            random.standard_normal(scaled.shape),
            np.eye(classes)[training.labels[chosen]],
        )

    start = tf.nest.map_structure(np.multiply, start, masks)
    # Masked weights start at 0, and the cost does not depend on them, so they stay there.
    trained: Fusion = descend(_cost, start, draw, steps, (masks, genes, noises, shares))
    return trained


def _masks(design: Design, widest: Design, classes: int) -> Fusion:
    autoencoders, codes = [], []
    for block, most in widest.widths.items():
        units = [np.arange(n) < own for n, own in zip(most, design.widths[block], strict=True)]
        codes.append(units[-1] & (block.domain in design.domains))
        units += units[-2::-1]
        pairs = pairwise(units)
        autoencoders.append([(np.outer(ins, outs), outs[None]) for ins, outs in pairs])
    every = np.ones((1, classes), dtype=bool)
    return Fusion(autoencoders, [(np.outer(np.concatenate(codes), every), every)])


def _cost(fusion: Fusion, batch: tuple[Tensor, ...], constants: tuple[Tensor, ...]) -> Tensor:
    (scaled, noise, targets), (masks, genes, noises, shares) = batch, constants
    fusion = tf.nest.map_structure(tf.multiply, fusion, masks)
    pairs = zip(fusion.autoencoders, fusion.split(scaled), strict=True)
    cost = sum(sparse_cost(layers, inputs, genes) for layers, inputs in pairs)
    for share, inputs in ((1 - shares, scaled), (shares, scaled + noises[:, None, None] * noise)):
        log_chances = tf.nn.log_softmax(affine(fusion.codes(inputs), fusion.softmax[0]))
        entropies = -tf.reduce_mean(tf.reduce_sum(targets * log_chances, axis=-1), axis=-1)
        cost += (CLEAN_WEIGHT + NOISY_WEIGHT) * tf.reduce_sum(share * entropies)
    return cost
