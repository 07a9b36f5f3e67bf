"""Worn and spalled raceways are noisier, with or without lines."""

from collections.abc import Sequence

from edge.diagnosis.baseline import Reference
from edge.diagnosis.detectors.rise import broadband_rise_db, on_all_sensors_db
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement
from edge.machine.component import Component

MARGIN_DB = 6.0  # twice the amplitude


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    if not reference or not reference.levels_db:
        return []
    over_db, beyond_db = broadband_rise_db(recent, reference)
    margin_db = MARGIN_DB + 2 * reference.youth + 10 * reference.away
    level_db, score = float(over_db.max()), on_all_sensors_db(beyond_db) / margin_db
    text = f"broadband vibration {level_db:.0f} dB over baseline"
    return [
        Evidence(bearing, "broadband", level_db, score, text, key="rise_db", margin_db=margin_db)
    ]
