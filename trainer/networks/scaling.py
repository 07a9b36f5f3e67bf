"""Fitting the scaling that brings every feature to 0..1."""

from collections.abc import Sequence

import numpy as np

from edge.features.domains import Block
from edge.model.fleet_features import WIDTHS
from edge.model.networks import Scaling, compress
from edge.window import FloatArray

# That a line or a rise is there carries over to another machine. How high it stands does not.
FLEET_KNEE_DB = 2


def fit_scaling(features: FloatArray, blocks: Sequence[Block], logarithmic: bool) -> Scaling:
    magnitudes = np.abs(features)
    # A level that spans decades is compressed throughout; a signed value only in its tails.
    knees = np.where(
        features.min(axis=0) >= 0,
        np.percentile(magnitudes, 1, axis=0) / 2,
        np.percentile(magnitudes, 75, axis=0),
    )
    knees[(knees == 0) | (not logarithmic)] = np.nan
    for block in blocks:
        if block.domain == "envelope":  # already in dB
            knees[block.columns] = np.nan
        elif block.domain in WIDTHS and logarithmic:
            knees[block.columns] = FLEET_KNEE_DB
    compressed = compress(features, knees)
    spans = np.ptp(compressed, axis=0)
    return Scaling(
        knees=[None if np.isnan(knee) else knee for knee in knees],
        lows=compressed.min(axis=0).tolist(),
        spans=np.where(spans > 0, spans, 1).tolist(),
    )
