"""Unequal phase currents: a shorted winding, a bad connection or an unbalanced supply."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.measure.indicators import UNBALANCE
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.verdict.verdict import ALARM_DB
from edge.features.floor import decibels
from edge.features.stator import Balance
from edge.machine.component import Component

# Negative over positive sequence. A motor meets negative sequence with about a sixth of its
# impedance, so a good supply's 1 % gives 6 %, and clamps 5 % apart add up to 3.
SUPPLY = 0.06
WARNING = 0.1  # over what a good supply and like clamps give together
ALARM = 0.2  # twice that
CLAMP_ERROR = 0.15  # the most that unlike clamps of one size give
UNRELATED = 0.5  # a motor with its three phases does not run so; one wire or a lost phase reads 1
HELD_S = 1.2  # a fault elsewhere on the supply is cleared within a second
WITHIN_S = 5.0  # a short may come and go as the winding shakes
IN_STEP = 0.5  # a correlation: one rotor and one load make over half of both amplitudes' swings
SETTLE = "if they are not one motor's phases, through like clamps, run `spallwatch accept`"


def detect(
    recent: Sequence[Measurement], reference: Reference | None, shaft: Component
) -> list[Evidence]:
    history = [each.balance for each in recent[-1].stator if each.balance]
    if not shaft.is_motor or not history:
        return []
    window_s, origin = recent[-1].duration_s, reference.origin if reference else "learned"
    share = _held_share(history[-max(round(WITHIN_S / window_s), 1) :], window_s)
    usual_db = reference.levels_db.get(UNBALANCE) if reference else None
    usual = None if usual_db is None else 10 ** (usual_db.item() / 20)
    grown = WARNING if usual is None else max(usual + SUPPLY, WARNING)

    if _are_phases(history, window_s, share):
        return [_evidence(shaft, share, grown if origin == "accepted" else WARNING)]
    if usual is not None and usual < CLAMP_ERROR:  # they were in balance, so they are phases
        return [_evidence(shaft, share, grown)]
    if usual is None or origin == "learned":
        return [replace(_evidence(shaft, share, CLAMP_ERROR), fault=None).as_doubt(SETTLE)]
    return []


def _evidence(shaft: Component, share: float, limit: float) -> Evidence:
    text = (
        f"phase currents {share:.0%} out of balance suggest a shorted winding, a bad connection or "
        "an unbalanced supply"
    )
    return Evidence(
        shaft,
        UNBALANCE,
        float(decibels(share**2)),
        share / limit,
        text,
        size_db=max(ALARM_DB + float(decibels((share / ALARM) ** 2)), 0),
        is_absolute=True,
    ).naming("current_unbalance")


def _held_share(windows: Sequence[Balance], window_s: float) -> float:
    """What was exceeded for HELD_S in all, or for half of the time if there is less."""
    held = min(HELD_S / (len(windows) * window_s), 0.5)
    return float(np.quantile(np.concatenate([each.negative for each in windows]), 1 - held))


def _are_phases(windows: Sequence[Balance], window_s: float, share: float) -> bool:
    """Whether the signals alone show that they are one motor's phases."""
    if (zero := windows[-1].zero) is not None:
        # Three phases add up to nothing. Unlike gains give as much zero as negative sequence.
        return zero < min(CLAMP_ERROR, 0.75 * share)
    # Over less time, two loads may move alike by chance.
    is_in_step = np.mean([each.correlation for each in windows]) > IN_STEP
    return bool(is_in_step) and len(windows) * window_s >= WITHIN_S and share < UNRELATED
