"""What turns with a shaft, or beats with the supply, is the machine's and not a bearing's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np

from edge.diagnosis.baseline.reference import REFINING_DB, Reference
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.detectors.levels import MARGIN_DB, common_db, median_db, on_all_sensors, rise_db
from edge.diagnosis.detectors.shaft_pattern import GROUPS, ORDERS, pattern_of
from edge.diagnosis.measure.indicators import name_on
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.verdict.verdict import ALARM_DB, LARGE_RISE_DB
from edge.features.frequencies import SPEED_ERROR
from edge.features.levels import HANN_BANDWIDTH, NOISE_BANDS
from edge.features.signal import BAND_FRACTION
from edge.machine import ISO_LIMITS_MM_S
from edge.machine.component import Component
from edge.window import FloatArray

# With no class given, only what holds in every class counts.
ANY_CLASS_A_MM_S = min(tops[0] for tops in ISO_LIMITS_MM_S.values())
ANY_CLASS_C_MM_S = max(tops[2] for tops in ISO_LIMITS_MM_S.values())
HUMMING_SHARE = 0.9  # of a signal's power; a sound motor's magnetic pull is one tone of many
WORDS = {
    "shaft_1x": "vibration at shaft speed",
    "shaft_2x_3x": "vibration at 2 and 3 times shaft speed",
    "shaft_higher": "vibration at many shaft harmonics",
    "twice_supply": "vibration at twice the supply frequency",
}
KEYS = {"shaft_1x": "imbalance_db", "shaft_2x_3x": "misalignment_db"}


def detect(
    recent: Sequence[Measurement], reference: Reference | None, shaft: Component
) -> list[Evidence]:
    latest = recent[-1]
    if not latest.signals_of("vibration"):
        return []
    velocity_mm_s = _velocity_mm_s(recent)
    rises = [
        _rise(recent, reference, shaft, name)
        for name in WORDS
        if reference
        and name_on(shaft.shaft, name) in reference.levels_db.keys() & recent[-1].indicators
    ]
    smooth_mm_s = shaft.zone_tops_mm_s[0] if shaft.zone_tops_mm_s else ANY_CLASS_A_MM_S
    is_calibrated = all(each.velocity_mm_s for each in recent[-1].signals_of("vibration"))
    if is_calibrated and velocity_mm_s <= smooth_mm_s:  # ten times very little is still little
        rises = [each.as_doubt("the machine is still in ISO zone A") for each in rises]

    if reference and not reference.is_own:  # a frame's resonances make scaling no guide
        rises = [each.as_doubt("this speed has no baseline of its own") for each in rises]
    rises += _humming(recent[-1], shaft) if shaft.is_motor and velocity_mm_s > smooth_mm_s else []
    zone = _zone(velocity_mm_s, shaft)
    risen = {each.kind for each in rises if each.shows_damage}
    group = pattern_of(recent, shaft, risen, is_rough=zone.counts)
    # An unbalanced rotor runs smoothly. One that strikes has something else wrong too.
    if group == "shaft_1x" and reference and "impacts" in reference.levels_db:
        group = None if rise_db(recent, reference, "impacts").max() >= LARGE_RISE_DB else group
    # A two-pole motor's magnetic pull lies right beside twice its speed.
    is_two_pole = latest.supply_hz and abs(latest.shaft_hz / latest.supply_hz - 1) < 2 * SPEED_ERROR
    if group == "shaft_2x_3x" and is_two_pole and "twice_supply" in latest.indicators:
        over_db = latest.indicators[name_on(shaft.shaft, group)] - latest.indicators["twice_supply"]
        group = group if over_db.max() > REFINING_DB else None
    found = [*rises, zone] if shaft.is_motor or group else rises
    if group:
        whose = f" of {shaft.name}" if shaft.shaft else ""
        text = f"its pattern is that of {GROUPS[group]}{whose}"
        found.append(Evidence(shaft, "pattern", 0, 0, text, fault=GROUPS[group]))
    return found


def _rise(
    recent: Sequence[Measurement], reference: Reference, shaft: Component, kind: str
) -> Evidence:
    name = name_on(shaft.shaft, kind)
    rises_db = rise_db(recent, reference, name)
    beyond_db = (rises_db - reference.spread_db(name)) / reference.slack
    # Where there is no line, the level is the noise's, and rises with it.
    noise_db = _noise_db(recent, [order * shaft.ratio for order in ORDERS.get(kind, [2])])
    beyond_db = np.minimum(beyond_db, median_db(recent, name) - noise_db - MARGIN_DB)
    # Of many harmonics, most must have risen: vanes make only one.
    middle = slice(rises_db.shape[1] // 2, rises_db.shape[1] // 2 + 1)
    beyond_db, rises_db = np.sort(beyond_db)[:, middle], np.sort(rises_db)[:, middle]
    level_db = float(rises_db.max())
    whose = f" of {shaft.name}" if shaft.shaft else ""
    return Evidence(
        shaft,
        kind,
        level_db,
        on_all_sensors(beyond_db / (MARGIN_DB + common_db(recent, reference))),
        f"{WORDS[kind]}{whose} {level_db:.0f} dB over baseline",
        key=KEYS.get(kind) if shaft.is_motor else None,
        size_db=on_all_sensors(beyond_db) - MARGIN_DB,
    )


def _noise_db(recent: Sequence[Measurement], orders: Sequence[float]) -> FloatArray:
    """What a line at each order would read from its band's noise alone, for each signal."""
    latest = recent[-1]
    floors_db = [
        [bands_db[min(int(order * latest.shaft_hz / band_hz), NOISE_BANDS - 1)] for order in orders]
        for bands_db, each in zip(
            median_db(recent, "floor").tolist(), latest.signals_of("vibration"), strict=True
        )
        for band_hz in [BAND_FRACTION * each.spec.sample_rate_hz / NOISE_BANDS]
    ]
    return np.add(floors_db, 10 * math.log10(HANN_BANDWIDTH / latest.duration_s))


def _humming(latest: Measurement, motor: Component) -> list[Evidence]:
    """An uneven air gap or a soft foot can drown all else, and needs no baseline to show."""
    if "twice_supply" not in latest.indicators:
        return []
    share = float(
        10 ** ((latest.indicators["twice_supply"] - latest.indicators["total"]).max() / 10)
    )
    text = f"{min(share, 1):.0%} of the vibration is at twice the supply frequency"
    return [Evidence(motor, "twice_supply", 0, share / HUMMING_SHARE, text, is_absolute=True)]


def _velocity_mm_s(recent: Sequence[Measurement]) -> float:
    return median_low(max(s.velocity_mm_s or 0 for s in each.signals) for each in recent)


def _zone(velocity_mm_s: float, shaft: Component) -> Evidence:
    """Zone C warns and zone D alarms, whatever was learned."""
    _, warning_mm_s, alarm_mm_s = shaft.zone_tops_mm_s or (0, ANY_CLASS_C_MM_S, ANY_CLASS_C_MM_S)
    is_alarm = velocity_mm_s > alarm_mm_s
    text = f"{velocity_mm_s:.1f} mm/s is in ISO zone {'D' if is_alarm else 'C'}"
    text += "" if shaft.zone_tops_mm_s else " for any class of machine"
    found = Evidence(shaft, "zone", 0, velocity_mm_s / warning_mm_s, text, is_absolute=True)
    return replace(found, size_db=ALARM_DB) if is_alarm else found
