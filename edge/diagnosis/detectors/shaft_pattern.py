"""Which of a shaft's faults its harmonics point to, by their shares of the velocity."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from edge.diagnosis.detectors.levels import median_db
from edge.diagnosis.measure.indicators import HIGHER_ORDERS, name_on
from edge.diagnosis.measure.measurement import Measurement
from edge.machine.component import Component
from edge.window import FloatArray

GROUPS = {"shaft_higher": "looseness", "shaft_2x_3x": "misalignment", "shaft_1x": "imbalance"}
ORDERS: dict[str, list[float]] = {
    "shaft_1x": [1],
    "shaft_2x_3x": [2],
    "shaft_higher": list(HIGHER_ORDERS),
}
# In power. Imbalance lifts the other harmonics too, but leaves them well under the first.
DOMINANT = 2


def pattern_of(
    recent: Sequence[Measurement], shaft: Component, risen: Collection[str], *, is_rough: bool
) -> str | None:
    """One of GROUPS, which has risen or else makes most of a rough machine's velocity."""
    latest = recent[-1]
    powers = {
        group: (10 ** (median_db(recent, name) / 10) / np.square(ORDERS[group])).sum(axis=1)
        for group in GROUPS
        if (name := name_on(shaft.shaft, group)) in latest.indicators
    }
    first = powers["shaft_1x"].sum()
    others = sum(each.sum() for each in powers.values()) - first
    for group, power in powers.items():
        rules = (
            first >= DOMINANT * others if group == "shaft_1x" else DOMINANT * power.sum() >= first
        )
        is_most = is_rough and DOMINANT * _velocity_share(power, latest, shaft) >= 1
        if rules and (group in risen or is_most):
            return group
    return None


def _velocity_share(power: FloatArray, latest: Measurement, shaft: Component) -> float:
    """At the roughest sensor."""
    signals = latest.signals_of("vibration")
    row = int(np.argmax([each.velocity_mm_s or 0 for each in signals]))
    acceleration = signals[row].spec.mm_s2_per_unit * math.sqrt(power[row])
    mm_s = acceleration / (2 * math.pi * latest.shaft_hz * shaft.ratio)
    return float(mm_s / (signals[row].velocity_mm_s or math.inf)) ** 2
