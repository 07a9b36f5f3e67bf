"""How far an indicator has risen over the baseline: what the detectors of levels share."""

from collections.abc import Sequence

import numpy as np

from edge.diagnosis.baseline import Reference
from edge.diagnosis.measurement import Measurement
from edge.window import FloatArray

MOST_SPREAD_DB = 3.0  # the most that a baseline's own scatter adds to a margin


def rise_db(
    recent: Sequence[Measurement], reference: Reference, name: str, *, lower: bool = False
) -> tuple[FloatArray, FloatArray]:
    """Over the baseline's mean, and beyond its scatter. The median lets a knock or two go by."""
    ordered = np.sort([each.indicators[name] for each in recent], axis=0)
    below, above = ordered[(len(recent) - 1) // 2], ordered[len(recent) // 2]
    over_db = (below if lower else (below + above) / 2) - reference.levels_db[name]
    return over_db, over_db - np.minimum(reference.spreads_db[name], MOST_SPREAD_DB)


def broadband_rise_db(
    recent: Sequence[Measurement], reference: Reference
) -> tuple[FloatArray, FloatArray]:
    """In a window shorter than the baseline's, tones spread into the floor but keep their power."""
    powers = rise_db(recent, reference, "power")
    if recent[-1].duration_s <= 0.9 * reference.window_s:
        return powers
    floors = rise_db(recent, reference, "floor")
    return np.hstack([floors[0], powers[0][:, :1]]), np.hstack([floors[1], powers[1][:, :1]])


def on_all_sensors_db(rises_db: FloatArray) -> float:
    """Noise carries to every sensor, so one sensor alone must rise twice as far."""
    return float(max(rises_db.mean(axis=0).max(), rises_db.max() / 2))
