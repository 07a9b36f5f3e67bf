"""Pits and spalls are struck, which makes a band's envelope spiky."""

from collections.abc import Sequence

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.detectors.levels import rise_db
from edge.diagnosis.measure.measurement import Measurement
from edge.machine.component import Component

MARGIN_DB = 3.0  # twice the kurtosis


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    if not reference or "impacts" not in reference.levels_db:
        return []
    rises_db = rise_db(recent, reference, "impacts")
    score = float((rises_db - reference.spread_db("impacts")).max()) / MARGIN_DB / reference.slack
    level_db = float(rises_db.max())
    found = Evidence(
        bearing, "impacts", level_db, score, f"impacts {level_db:.0f} dB over baseline"
    )
    if len(recent) == 1:
        return [found.as_doubt("one window cannot tell them from a knock")]
    return [found]
