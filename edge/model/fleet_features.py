"""One sensor's features for a fleet model. They mean the same on any machine: each is in dB, over
the floor or over the machine's own baseline, and lines lie at its own bearing's orders."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.measure.indicators import ALL_BANDS
from edge.diagnosis.measure.measurement import Measurement
from edge.features.domains import Block, block_features
from edge.features.envelope import FAULTS
from edge.features.floor import decibels
from edge.features.orders import FAMILY_ORDERS, ORDERS, STEP, family_db, lines_db, place_of, widened
from edge.features.signal import Signal
from edge.machine import Machine
from edge.machine.component import Component
from edge.window import FloatArray

# The first three are the papers', and owe nothing to the baseline.
FleetDomain = Literal["time", "frequency", "emd", "lines", "new_lines", "impacts", "levels"]

WIDTHS = {"lines": 28, "new_lines": 28, "impacts": 9, "levels": 6}
LEVELS = ("floor", "upper_power", "low_power", "total", "impacts", "line_peak")
SLIPS = STEP ** np.arange(-10, 11)  # 2.5 % to each side
WANDER_STEPS = 4  # of the grid of orders: 1 %
LOWEST_FAMILY = 1.4  # in turns of the bearing's shaft, as is the next
SLOW_ORDER = 0.9
HARMONICS: FloatArray = np.arange(1, 4, dtype=np.float64)
SHAFT_HARMONICS: FloatArray = np.arange(1, 9, dtype=np.float64)
NOISE_KURTOSIS = 3


def judged_bearings(machine: Machine) -> list[Component]:
    """Those whose orders are known, and that a vibration sensor hears."""
    vibrations = {spec.name for spec in machine.signals_of("vibration")}
    return [c for c in machine.components if c.fault_orders and vibrations & set(c.signals)]


def fleet_features(
    signals: dict[str, Signal],
    measured: Measurement,
    baseline: Baseline,
    machine: Machine,
    blocks: Sequence[Block],
) -> dict[str, FloatArray]:
    """By bearing, a row for each of its sensors. Empty until the baseline is whole."""
    if not (measured.point and baseline.is_ready):
        return {}
    usual = baseline.reference(measured.point)
    if ALL_BANDS not in usual.spectra or not usual.levels_db.keys() >= set(LEVELS):
        return {}

    def row(bearing: Component, name: str) -> FloatArray:
        ratio, orders = bearing.as_measured(measured.ratios)
        own = _relative(measured, usual, name, orders, ratio)
        return np.concatenate(
            [
                own[block.domain]
                if block.domain in own
                else block_features(signals[name], block, [orders], measured.shaft_hz)
                for block in blocks
            ]
        )

    names = [spec.name for spec in machine.signals_of("vibration")]
    return {
        bearing.name: np.array([row(bearing, name) for name in names if name in bearing.signals])
        for bearing in judged_bearings(machine)
    }


def _relative(
    measured: Measurement, usual: Reference, name: str, orders: dict[str, float], ratio: float
) -> dict[str, FloatArray]:
    signal = [each.spec.name for each in measured.signals].index(name)
    sensor = [each.spec.name for each in measured.signals_of("vibration")].index(name)
    level_db = {key: measured.indicators[key][sensor] for key in LEVELS}
    rise_db = {key: level_db[key] - usual.levels_db[key][sensor] for key in LEVELS}
    now_db = lines_db(measured.spectra[ALL_BANDS][signal])
    usual_db = widened(lines_db(usual.spectra[ALL_BANDS][signal]), WANDER_STEPS)
    new_db = np.maximum(now_db - usual_db, 0)
    shaft_db = _at(widened(now_db, 2), ratio * SHAFT_HARMONICS)
    slow = slice(int(np.searchsorted(ORDERS, SLOW_ORDER * ratio)) + 1)
    floor_db = rise_db["floor"]
    # A ball's defect strikes only while it runs on the track: hard, but at no steady rate.
    impacts = [
        *(each[key] for key in ("impacts", "line_peak") for each in (level_db, rise_db)),
        decibels(measured.signals[signal].kurtosis / NOISE_KURTOSIS),
        shaft_db.mean(),
        (shaft_db - _at(usual_db, ratio * SHAFT_HARMONICS)).mean(),
        now_db[slow].mean(),
        new_db[slow].mean(),
    ]
    powers_db = [rise_db[key] for key in ("upper_power", "low_power", "total")]
    return {
        "lines": _lines(now_db, orders, ratio),
        "new_lines": _lines(new_db, orders, ratio),
        "impacts": np.hstack(impacts),
        "levels": np.hstack([floor_db.max(), np.median(floor_db), floor_db.min(), *powers_db]),
    }


def _lines(levels_db: FloatArray, orders: dict[str, float], ratio: float) -> FloatArray:
    """Each part's harmonics, their mean and their sidebands; the shaft's two lines; then each
    part against the strongest, and the strongest family at any order, alone and against them."""
    near_db, parts = widened(levels_db, 1), []
    for fault in FAULTS:
        # Slip moves all harmonics together, so one slip must fit them all.
        combs = orders[fault] * np.outer(SLIPS, HARMONICS)
        comb = combs[_at(levels_db, combs).sum(axis=1).argmax()]
        spacing = orders["cage"] if fault == "ball" else ratio
        sidebands_db = _at(near_db, np.abs(comb[:2] + np.array([[-spacing], [spacing]])))
        parts.append([*_at(levels_db, comb), _at(levels_db, comb).mean(), sidebands_db.mean()])
    means_db = np.array(parts)[:, len(HARMONICS)]
    shaft_db = _at(widened(levels_db, WANDER_STEPS), ratio * HARMONICS[:2])
    any_db = family_db(levels_db)[LOWEST_FAMILY * ratio < FAMILY_ORDERS].max(initial=0)
    shares_db = [*(means_db - means_db.max()), any_db, any_db - means_db[:-1].max()]
    return np.hstack([*parts, shaft_db, shares_db])


def _at(levels_db: FloatArray, orders: FloatArray) -> FloatArray:
    return np.asarray(levels_db.take(place_of(orders), mode="clip"))
