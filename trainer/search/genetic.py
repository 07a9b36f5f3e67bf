"""The genetic algorithm, on chromosomes of numbers from 0 to 1."""

import logging
from collections.abc import Callable

import numpy as np
import pygad

from edge.window import FloatArray
from trainer.config import Search

MUTATION_DEVIATION = 0.15
PROGRESS = 0.99  # a generation that does not cut the best loss to this has stalled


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
