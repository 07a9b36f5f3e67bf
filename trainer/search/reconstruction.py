"""The papers' strategy: each autoencoder apart, by how well it rebuilds. It never sees a label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.window import FloatArray
from trainer.config import TrainingSettings
from trainer.data.examples import Examples, with_progress
from trainer.networks.autoencoder import Genes, encoder_widths, reconstruction_mse, train_candidates
from trainer.networks.classifier import Design, Fusion, Side
from trainer.networks.descent import Layer, new_layers
from trainer.search.genetic import Found, decode, evolve

NOISY_SHARE = 1 / 21  # of the classifier's cross-entropy, as this search does not choose it


@dataclass(frozen=True)
class Tuned:
    genes: Genes
    layers: list[Layer]
    mse: float  # on windows that it was not fitted to
    best_mse_by_generation: Sequence[float] = ()
    candidates: int = 0


def by_reconstruction(
    fitting: Examples,
    side: Side,
    held_out: FloatArray,
    settings: TrainingSettings,
    random: np.random.Generator,
) -> Found:
    classes, tuned, widths = len(fitting.classes), {}, {}
    for block in with_progress(fitting.blocks, "  Genetic search"):
        widths[block] = encoder_widths(block.stop - block.start, classes, settings)
        own = side.scaled[:, block.columns], held_out[:, block.columns]
        tuned[block] = tune(*own, widths[block], settings, int(random.integers(2**31)))
    genes = {block: best.genes for block, best in tuned.items()}
    design = Design(genes, widths, settings.input_noise, NOISY_SHARE, fitting.space.domains)
    is_guided = settings.fine_tuning and classes > 1
    softmax = (
        new_layers([sum(w[-1] for w in widths.values()), classes], random) if is_guided else []
    )
    return Found(
        design,
        Fusion([best.layers for best in tuned.values()], softmax),
        random,
        "MSE on held-out windows",
        {block.name: list(best.best_mse_by_generation) for block, best in tuned.items()},
        sum(best.candidates for best in tuned.values()),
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
