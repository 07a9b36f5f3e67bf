"""The genetic algorithm, on chromosomes of numbers from 0 to 1."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pygad

from edge.window import FloatArray
from trainer.config import Search
from trainer.networks.autoencoder import Genes
from trainer.networks.classifier import Design, Fusion

# An autoencoder's three genes are spread over these ranges.
LOG10_WEIGHT_DECAY = (-8.0, -4.0)
LOG10_SPARSITY_WEIGHT = (-7.0, -3.0)
SPARSITY = (0.05, 0.9)
MUTATION_DEVIATION = 0.15
PROGRESS = 0.99  # a generation that does not cut the best loss to this has stalled


class Found(NamedTuple):
    """What any strategy gives."""

    design: Design
    start: Fusion  # the weights to train on from
    random: np.random.Generator  # for that training
    fitness: str  # in words
    histories: dict[str, list[float]]  # the best fitness after each generation, of each search
    candidates: int


def evolve(
    losses: Callable[[FloatArray], FloatArray],
    genes: int,
    search: Search,
    seed: int,
    *,
    by_roulette: bool,
) -> list[float]:
    """Gives the least loss so far, after each generation.

    Roulette is the papers' choice. Where losses differ by a few per cent it draws parents almost
    at random, so otherwise the better half are the parents.
    """
    random = np.random.default_rng(seed)
    history: list[float] = []

    def done() -> bool:
        best, stall = history[-1], search.stall_generations
        stalled = stall and len(history) > stall and best > PROGRESS * history[-1 - stall]
        return bool(stalled) or best < (search.good_enough_mse or 0)

    def fitness(_: pygad.GA, chromosomes: FloatArray, __: object) -> list[float]:
        if history and done():  # PyGAD first asks whether to stop after its second population
            return [1.0] * len(chromosomes)
        # The elite is not scored again; padding keeps the graph's one shape.
        found = losses(np.resize(chromosomes, (search.population, genes)))[: len(chromosomes)]
        history.append(min([*history[-1:], float(found.min())]))
        return list(1 / (found + 1e-12))

    def mutate(offspring: FloatArray, _: pygad.GA) -> FloatArray:
        if search.method == "random":
            return random.uniform(size=offspring.shape)
        moved = offspring + random.normal(0, MUTATION_DEVIATION, offspring.shape)
        return np.asarray(1 - np.abs(1 - np.abs(moved)))  # reflected at 0 and 1

    pygad.GA(
        num_generations=search.generations,
        num_parents_mating=search.population // 2,
        initial_population=random.uniform(size=(search.population, genes)),
        fitness_func=fitness,
        fitness_batch_size=search.population,
        parent_selection_type="rws" if by_roulette else "sss",
        crossover_type="uniform" if search.crossover else None,
        mutation_type=mutate,
        keep_elitism=1,
        on_generation=lambda _: "stop" if done() else None,
        random_seed=seed,
        suppress_warnings=True,
        logger=logging.getLogger("pygad"),
    ).run()
    return history


def decode(chromosomes: FloatArray) -> Genes:
    decay, weight, sparsity = chromosomes.T
    return Genes(
        10 ** np.interp(decay, (0, 1), LOG10_WEIGHT_DECAY),
        10 ** np.interp(weight, (0, 1), LOG10_SPARSITY_WEIGHT),
        np.interp(sparsity, (0, 1), SPARSITY),
    )
