"""The genetic search for one autoencoder's three genes. It never sees a label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.window import FloatArray
from trainer.config import TrainingSettings
from trainer.networks.autoencoder import Genes, reconstruction_mse, train_candidates
from trainer.networks.descent import Layer
from trainer.search.genetic import evolve

# A chromosome is three numbers of 0..1, spread over these ranges.
LOG10_WEIGHT_DECAY = (-8.0, -4.0)
LOG10_SPARSITY_WEIGHT = (-7.0, -3.0)
SPARSITY = (0.05, 0.9)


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
    winners: list[Tuned] = []

    def errors(chromosomes: FloatArray) -> FloatArray:
        genes = decode(chromosomes)
        layers = train_candidates(fitting, widths, genes, settings, seed)
        found = reconstruction_mse(held_out, layers)
        best = int(found.argmin())
        own = [(weights[best], biases[best]) for weights, biases in layers]
        winners.append(Tuned(Genes(*(float(g[best]) for g in genes)), own, float(found[best])))
        return found

    history = evolve(errors, len(Genes._fields), settings.search, seed, by_roulette=True)
    return replace(
        min(winners, key=lambda tuned: tuned.mse),
        best_mse_by_generation=history,
        candidates=settings.search.population * len(history),
    )
