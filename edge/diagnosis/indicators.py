"""The physical indicators and spectra of one window, by name.

Baselines store them under these names. A new name breaks no baseline; a new formula needs one.
"""

from collections.abc import Sequence

import numpy as np

from edge.features import orders
from edge.features.floor import decibels
from edge.features.levels import NOISE_BANDS, noise_levels_db, rms, shaft_level_db
from edge.features.signal import Signal
from edge.machine import Machine
from edge.window import FloatArray

Indicators = dict[str, FloatArray]  # in dB, with a row for each vibration signal
Spectra = dict[str, FloatArray]  # power over the floor, a row on the grid of orders for each signal

RATIOS = ("impacts",)  # unlike levels, these do not grow with speed


def indicators_of(vibrations: Sequence[Signal], shaft_hz: float) -> Indicators:
    rows = [_indicators(signal, shaft_hz) for signal in vibrations]
    names = rows[0] if rows else ()
    return {name: np.array([np.atleast_1d(row[name]) for row in rows]) for name in names}


def _indicators(signal: Signal, shaft_hz: float) -> dict[str, FloatArray | float]:
    floors_db, powers_db = np.split(noise_levels_db(signal), [NOISE_BANDS])
    return {
        "floor": floors_db,
        "power": powers_db,
        "impacts": decibels(orders.impulsiveness(signal)),
        "shaft_1x": shaft_level_db(signal, shaft_hz, (1,)),
        "shaft_2x_3x": shaft_level_db(signal, shaft_hz, (2, 3)),
        "total": decibels(rms(signal) ** 2),
    }


def spectra_of(
    signals: dict[str, Signal], machine: Machine, shaft_hz: float, supply_hz: float | None
) -> Spectra:
    rows = []
    for spec in machine.signals:
        if spec.kind == "vibration":
            rows.append(orders.envelope_orders(signals[spec.name], shaft_hz, supply_hz))
        elif supply_hz:
            rows.append(orders.sideband_orders(signals[spec.name], shaft_hz, supply_hz))
        else:
            rows.append(np.ones_like(orders.ORDERS))
    return {"modulation": np.array(rows)}
