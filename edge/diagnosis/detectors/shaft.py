"""Vibration at the shaft's own speed and its harmonics."""

from collections.abc import Sequence

from edge.diagnosis.baseline import Reference
from edge.diagnosis.detectors.levels import MARGIN_DB, common_db, on_all_sensors, rise_db
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement
from edge.machine.component import Component


def detect(
    recent: Sequence[Measurement], reference: Reference | None, shaft: Component
) -> list[Evidence]:
    if not reference or not reference.levels_db:
        return []
    # What lifts the whole spectrum lifts the shaft's lines with it, and is no shaft fault.
    margins_db = (MARGIN_DB + common_db(rise_db(recent, reference, "floor"))) * reference.slack
    found = []
    for fault, name in ("imbalance", "shaft_1x"), ("misalignment", "shaft_2x_3x"):
        rises_db = rise_db(recent, reference, name)
        score = on_all_sensors((rises_db - reference.spreads_db[name]) / margins_db)
        level_db = float(rises_db.max())
        text = f"shaft lines {level_db:.0f} dB over baseline suggest {fault}"
        found.append(Evidence(shaft, fault, level_db, score, text, key=f"{fault}_db"))
    return found
