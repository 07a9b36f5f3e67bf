"""The genetic search for one autoencoder's three genes. It never sees a label."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pygad

from edge.window import FloatArray
from trainer.autoencoder import Genes, reconstruction_mse, train_candidates
from trainer.config import TrainingSettings
from trainer.descent import Layer

# A chromosome is three numbers of 0..1, spread over these ranges.
LOG10_WEIGHT_DECAY = (-8.0, -4.0)
LOG10_SPARSITY_WEIGHT = (-7.0, -3.0)
SPARSITY = (0.05, 0.9)
MUTATION_DEVIATION = 0.15
PROGRESS = 0.99  # a generation that does not cut the best error to this has stalled


@dataclass(frozen=True)
class Tuned:
    genes: Genes
    layers: list[Layer]
    mse: float  # on windows that it was not fitted to
    best_mse_by_generation: Sequence[float] = ()
    candidates: int = 0

    @property
    def widths(self) -> list[int]:
        return [len(weights) for weights, _ in self.layers[: len(self.layers) // 2 + 1]]


def decode(chromosomes: FloatArray) -> Genes:
    decay, weight, sparsity = chromosomes.T
    return Genes(
        10 ** np.interp(decay, (0, 1), LOG10_WEIGHT_DECAY),
        10 ** np.interp(weight, (0, 1), LOG10_SPARSITY_WEIGHT),
        np.interp(sparsity, (0, 1), SPARSITY),
    )


def tune(
    fitting: FloatArray,
    held_out: FloatArray,
    widths: Sequence[int],
    settings: TrainingSettings,
    seed: int,
) -> Tuned:
    search, random = settings.search, np.random.default_rng(seed)
    leaders: list[Tuned] = []  # the best so far, after each generation

    def done() -> bool:
        best, stall = leaders[-1].mse, search.stall_generations
        stalled = stall and len(leaders) > stall and best > PROGRESS * leaders[-1 - stall].mse
        return bool(stalled) or best < (search.good_enough_mse or 0)

    def fitness(_: pygad.GA, chromosomes: FloatArray, __: object) -> list[float]:
        if leaders and done():  # PyGAD first asks whether to stop after its second population
            return [1.0] * len(chromosomes)
        # The elite is not scored again; padding keeps the graph's one shape.
        genes = decode(np.resize(chromosomes, (search.population, len(Genes._fields))))
        layers = train_candidates(fitting, widths, genes, settings, seed)
        errors = reconstruction_mse(held_out, layers)[: len(chromosomes)]
        best = int(errors.argmin())
        winner = Tuned(
            Genes(*(float(gene[best]) for gene in genes)),
            [(weights[best], biases[best]) for weights, biases in layers],
            float(errors[best]),
        )
        leaders.append(min([*leaders[-1:], winner], key=lambda tuned: tuned.mse))
        return list(1 / (errors + 1e-12))

    def mutate(offspring: FloatArray, _: pygad.GA) -> FloatArray:
        moved = offspring + random.normal(0, MUTATION_DEVIATION, offspring.shape)
        return np.asarray(1 - np.abs(1 - np.abs(moved)))  # reflected at 0 and 1

    pygad.GA(
        num_generations=search.generations,
        num_parents_mating=search.population // 2,
        initial_population=random.uniform(size=(search.population, len(Genes._fields))),
        fitness_func=fitness,
        fitness_batch_size=search.population,
        parent_selection_type="rws",
        crossover_type="uniform" if search.crossover else None,
        mutation_type=mutate,
        keep_elitism=1,
        on_generation=lambda _: "stop" if done() else None,
        random_seed=seed,
        suppress_warnings=True,
        logger=logging.getLogger("pygad"),
    ).run()
    best = leaders[-1]
    history = [leader.mse for leader in leaders]
    return Tuned(best.genes, best.layers, best.mse, history, search.population * len(leaders))
