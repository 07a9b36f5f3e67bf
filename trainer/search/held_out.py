"""The strategy for a whole classifier, scored on machines or bearings that it has not seen."""

from collections.abc import Sequence

import numpy as np

from edge.features.domains import Block
from edge.window import FloatArray
from trainer.config import TrainingSettings
from trainer.networks.autoencoder import Genes, encoder_widths
from trainer.networks.classifier import Design, Fusion, Side, train_designs
from trainer.networks.descent import affine, as_tensors, new_layers
from trainer.networks.tensors import tf
from trainer.search.genetic import Found, decode, evolve

# The ranges of the genes that follow the autoencoders' three. Then comes one for each domain.
WIDTH_SHARE = (0.125, 0.5)  # of `hidden_units`, then of `code_units`
# Machines differ far more than bearings. A candidate is trained too briefly to show that with
# little noise it would end up sure of its own machines' quirks.
INPUT_NOISE = {"bearings": (0.05, 0.5), "machines": (0.3, 0.5)}
NOISY_SHARE = {"bearings": (0.05, 1.0), "machines": (0.5, 1.0)}  # of the cross-entropy
DROPPED_BELOW = 0.25
NEVER_DROPPED = ("new_lines", "impacts")  # with either gone, other trouble passes for a ball
FIRST_DOMAIN_GENE = 7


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
    genes = Genes(*map(float, decode(chromosome[:3])))
    return Design(dict.fromkeys(blocks, genes), widths, noise, share, domains)


def by_held_out(
    splits: Sequence[tuple[Side, Side]],
    held_out: str,
    blocks: Sequence[Block],
    classes: int,
    settings: TrainingSettings,
    seed: int,
) -> Found:
    """Each split has a side to train on and one to score on. The fitness is the Brier score, which
    unlike accuracy also punishes a candidate for being sure when it is wrong."""
    genes = FIRST_DOMAIN_GENE + len(_domains(blocks))
    widest = read_design(np.ones(genes), held_out, blocks, classes, settings)
    tried: list[tuple[float, Design]] = []

    def scores(chromosomes: FloatArray) -> FloatArray:
        designs = [read_design(each, held_out, blocks, classes, settings) for each in chromosomes]
        found = np.zeros(len(designs))
        for training, test in splits:
            start, random = new_fusion(widest, classes, seed)
            fusion = train_designs(designs, start, training, settings.search.held_out_steps, random)
            logits = affine(fusion.codes(as_tensors(test.scaled)), fusion.softmax[0])
            errors = (tf.nn.softmax(logits).numpy() - np.eye(classes)[test.labels]) ** 2
            found += np.average(errors.sum(axis=-1), axis=-1, weights=test.weights) / len(splits)
        tried.extend(zip(found, designs, strict=True))
        return found

    search = settings.search.model_copy(update={"good_enough_mse": None})
    histories = {"whole model": evolve(scores, genes, search, seed, by_roulette=False)}
    best, fitness = min(tried, key=lambda each: each[0])[1], f"Brier score on unseen {held_out}"
    return Found(best, *new_fusion(best, classes, seed), fitness, histories, len(tried))


def new_fusion(design: Design, classes: int, seed: int) -> tuple[Fusion, np.random.Generator]:
    random, encoders = np.random.default_rng(seed), design.widths.values()
    autoencoders = [new_layers([*widths, *widths[-2::-1]], random) for widths in encoders]
    softmax = new_layers([sum(widths[-1] for widths in encoders), classes], random)
    return Fusion(autoencoders, softmax), random


def _domains(blocks: Sequence[Block]) -> list[str]:
    return list(dict.fromkeys(block.domain for block in blocks))
