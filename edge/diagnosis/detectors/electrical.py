"""The motor's electrical faults, from its stator current."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge.diagnosis.baseline.reference import MARGIN_DB, Trust
from edge.diagnosis.detectors.findings import Cause, Doubt, Finding, Kind, Sign
from edge.diagnosis.detectors.view import View
from edge.diagnosis.measure.indicators import ROTOR_BARS, UNBALANCE
from edge.diagnosis.states import ALARM_DB
from edge.features.floor import decibels
from edge.features.stator import Balance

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

# Against the supply line. One broken bar of N gives about 1 / (2 N) at full load: -35 dB with 28
# bars, and -41 with 56. No cage is quite even, so a healthy one shows some.
HEALTHY_DB = -55.0
WARNING_DB = -45.0
BROKEN_DB = -35.0


def rotor_bars(view: View) -> list[Finding]:
    """Broken or cracked bars give sidebands at twice the measured slip."""
    found, usual = view.latest.sidebands, view.reference
    if not view.component.is_motor or not found:
        return []
    # A rotor with as many cooling ducts as poles has these sidebands from new.
    excused_db = 0.0
    if usual and usual.trust is Trust.ACCEPTED and ROTOR_BARS in usual.levels_db:
        excused_db = max(usual.levels_db[ROTOR_BARS].item() + MARGIN_DB - WARNING_DB, 0)
    share = max(found.level_db - excused_db - HEALTHY_DB, 0) / (WARNING_DB - HEALTHY_DB)
    sign = view.sign(Kind.ROTOR_BARS, found.level_db, share, value=found.slip, is_absolute=True)
    size_db = max(ALARM_DB + found.level_db - BROKEN_DB, 0)
    return [replace(sign, size_db=size_db).naming("rotor_bars")]


def current_unbalance(view: View) -> list[Finding]:
    """Unequal phases come from a shorted winding, a bad connection or an unbalanced supply."""
    history = [each.balance for each in view.latest.stator if each.balance]
    if not view.component.is_motor or not history:
        return []
    window_s, reference = view.latest.duration_s, view.reference
    trust = reference.trust if reference else Trust.LEARNING
    share = _held_share(history[-max(round(WITHIN_S / window_s), 1) :], window_s)
    usual_db = reference.levels_db.get(UNBALANCE) if reference else None
    usual = None if usual_db is None else 10 ** (usual_db.item() / 20)
    grown = WARNING if usual is None else max(usual + SUPPLY, WARNING)

    def sign(limit: float) -> Sign:
        found = view.sign(Kind.CURRENT_UNBALANCE, float(decibels(share**2)), share / limit)
        size_db = max(ALARM_DB + float(decibels((share / ALARM) ** 2)), 0)
        return replace(found, size_db=size_db, value=share, is_absolute=True)

    if _are_phases(history, window_s, share):
        return [sign(grown if trust is Trust.ACCEPTED else WARNING).naming("current_unbalance")]
    if usual is not None and usual < CLAMP_ERROR:  # they were in balance, so they are phases
        return [sign(grown).naming("current_unbalance")]
    return (
        [] if usual is not None and trust.is_checked else [Doubt(sign(CLAMP_ERROR), Cause.WIRING)]
    )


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
