"""How far an indicator has risen over the baseline: what the detectors of levels share."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.measure.measurement import Measurement
from edge.window import FloatArray

MARGIN_DB = 6.0  # twice the amplitude
GAIN_DB = 4.0  # the most that a margin widens for a sensor's drifting gain


def median_db(recent: Sequence[Measurement], name: str) -> FloatArray:
    """The lower one, which lets a knock or two go by."""
    return _median_db(tuple(recent), name)


@lru_cache(maxsize=16)  # several detectors ask for the same
def _median_db(recent: tuple[Measurement, ...], name: str) -> FloatArray:
    ordered = np.sort([each.indicators[name] for each in recent if name in each.indicators], axis=0)
    return np.asarray(ordered[(len(ordered) - 1) // 2])


def rise_db(recent: Sequence[Measurement], reference: Reference, name: str) -> FloatArray:
    return median_db(recent, name) - reference.levels_db[name]


def common_db(recent: Sequence[Measurement], reference: Reference) -> FloatArray:
    """What all of a signal has risen by, as with more gain. Wear does not lift its low tones."""
    low = "low_power" if "low_power" in reference.levels_db else "shaft_1x"
    floor_db = rise_db(recent, reference, "floor").min(axis=1, keepdims=True)
    return np.asarray(np.maximum(np.minimum(floor_db, rise_db(recent, reference, low)), 0))


def on_all_sensors(values: FloatArray) -> float:
    """Noise carries to every sensor, so one sensor alone must rise twice as far."""
    return float(max(values.sum(axis=0).max() / len(values), values.max() / 2))
