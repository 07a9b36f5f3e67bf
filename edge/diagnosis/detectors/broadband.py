"""Worn and spalled raceways lift the noise under the tones, with or without lines."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge.diagnosis.baseline.reference import REFINING_DB, Reference
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.detectors.levels import (
    GAIN_DB,
    MARGIN_DB,
    common_db,
    median_db,
    on_all_sensors,
    rise_db,
)
from edge.diagnosis.measure.measurement import Measurement
from edge.machine.component import Component
from edge.window import FloatArray


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    # In a scrap of a window, tones spread into the floor.
    if not reference or "floor" not in reference.levels_db or recent[-1].is_scrap:
        return []
    rises_db = rise_db(recent, reference, "floor")
    rises_db = np.minimum(rises_db, _steady_rise_db(recent, reference) + REFINING_DB)
    beyond_db = (rises_db - reference.spread_db("floor")) / reference.slack
    scores = beyond_db / (MARGIN_DB + np.minimum(common_db(recent, reference), GAIN_DB))
    level_db = float(broadband_rises_db(recent, reference).max())
    loudest = recent[-1].signals_of("vibration")[scores.max(axis=1).argmax()].spec.name
    rise = Evidence(
        bearing,
        "broadband",
        level_db,
        on_all_sensors(scores),
        f"broadband vibration {level_db:.0f} dB over baseline",
        key="rise_db",
        size_db=max(on_all_sensors(beyond_db), 0),
    )
    local = replace(rise, kind="local", share=float(scores.max()), key=None, size_db=0)
    return [rise, local.as_doubt(f"only in {loudest}: check what is near that sensor")]


def _steady_rise_db(recent: Sequence[Measurement], reference: Reference) -> FloatArray:
    """One knock lifts a whole window's spectrum, but wear is there between knocks too.

    Tones spread in the short stretches that this is measured in, and must hide no rise.
    """
    usual_db = reference.levels_db
    quietest_db = np.minimum(usual_db["floor"], usual_db.get("steady_floor", np.inf))
    return np.asarray(median_db(recent, "steady_floor") - quietest_db)


def broadband_rises_db(recent: Sequence[Measurement], reference: Reference) -> FloatArray:
    """For each signal. Tones count here, but not in the score: they may be a neighbour's."""
    rises_db = [rise_db(recent, reference, name) for name in ("floor", "upper_power")]
    return np.asarray(np.hstack(rises_db).max(axis=1))
