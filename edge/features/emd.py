"""Empirical mode decomposition with a fixed count of sifts, so that its cost is bounded."""

import numpy as np

from edge.features._sift import sift
from edge.window import FloatArray

MODES = 2
SIFTS = 10


def first_modes(samples: FloatArray) -> FloatArray:
    """The two fastest oscillations, shape (2, samples). A mode that is not there is zero."""
    modes = np.zeros((MODES, len(samples)), dtype=np.float32)
    rest = samples.astype(np.float32)
    for mode in modes:
        mode[:] = rest
        if sift(mode, SIFTS) == 0:
            mode[:] = 0
        rest -= mode
    return modes.astype(np.float64)
