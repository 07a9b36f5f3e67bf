"""The physical indicators and spectra of one window, by name.

Baselines store them under these names. A new name breaks no baseline; a new formula needs one.
"""

import numpy as np

from edge.features import orders
from edge.features.floor import decibels
from edge.features.levels import band_powers_db, noise_levels_db, rms, shaft_level_db
from edge.features.signal import ENVELOPE_BANDS, Signal
from edge.machine import Machine
from edge.window import FloatArray

Indicators = dict[str, FloatArray]  # in dB, with a row for each vibration signal
Spectra = dict[str, FloatArray]  # power over the floor, a row on the grid of orders for each signal

RATIOS = ("impacts", "line_peak")  # unlike levels, these do not grow with speed
ALL_BANDS = "modulation"
EACH_BAND = tuple(f"modulation_{band + 1}" for band in range(ENVELOPE_BANDS))


def indicators_of(
    signals: dict[str, Signal], spectra: Spectra, machine: Machine, shaft_hz: float
) -> Indicators:
    rows = [
        _indicators(signals[spec.name], spectrum, shaft_hz)
        for spec, spectrum in zip(machine.signals, spectra[ALL_BANDS], strict=True)
        if spec.kind == "vibration"
    ]
    names = rows[0] if rows else ()
    return {name: np.array([np.atleast_1d(row[name]) for row in rows]) for name in names}


def _indicators(
    signal: Signal, spectrum: FloatArray, shaft_hz: float
) -> dict[str, FloatArray | float]:
    upper_db, low_db = band_powers_db(signal)
    return {
        "floor": noise_levels_db(signal),
        "upper_power": upper_db,
        "low_power": low_db,
        "line_peak": decibels(spectrum.max()),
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
            bands = orders.envelope_orders(signals[spec.name], shaft_hz, supply_hz)
        elif supply_hz:
            bands = orders.sideband_orders(signals[spec.name], shaft_hz, supply_hz)
        else:
            bands = np.ones(1)
        rows.append(np.broadcast_to(bands, (1 + ENVELOPE_BANDS, len(orders.ORDERS))))
    return dict(zip((ALL_BANDS, *EACH_BAND), np.stack(rows, 1, dtype=np.float32), strict=True))
