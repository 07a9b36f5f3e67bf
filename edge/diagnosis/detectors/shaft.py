"""Vibration at the shaft's own speed and its harmonics."""

from collections.abc import Sequence

from edge.diagnosis.baseline import Reference
from edge.diagnosis.detectors.rise import broadband_rise_db, on_all_sensors_db, rise_db
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement
from edge.machine.component import Component

MARGIN_DB = 10.0


def detect(
    recent: Sequence[Measurement], reference: Reference | None, shaft: Component
) -> list[Evidence]:
    if not reference or not reference.levels_db:
        return []
    # What lifts the whole spectrum lifts the shaft's lines with it, and is no shaft fault.
    common_db = float(broadband_rise_db(recent, reference)[0].mean(axis=0).min())
    margin_db = max(MARGIN_DB, MARGIN_DB / 2 + common_db)
    found = []
    for fault, name in ("imbalance", "shaft_1x"), ("misalignment", "shaft_2x_3x"):
        over_db, beyond_db = rise_db(recent, reference, name)
        level_db, score = float(over_db.max()), on_all_sensors_db(beyond_db) / margin_db
        text = f"shaft lines {level_db:.0f} dB over baseline suggest {fault}"
        found.append(Evidence(shaft, fault, level_db, score, text, key=f"{fault}_db"))
    return found
