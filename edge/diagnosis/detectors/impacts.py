"""Pits and spalls are struck, which makes a band's envelope spiky."""

from collections.abc import Sequence

from edge.diagnosis.baseline import Reference
from edge.diagnosis.detectors.rise import rise_db
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement
from edge.machine.component import Component

MARGIN_DB = 3.0  # twice the kurtosis


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    if not reference or "impacts" not in reference.levels_db:
        return []
    over_db, beyond_db = rise_db(recent, reference, "impacts", lower=True)
    margin_db = MARGIN_DB + 3 * reference.away
    level_db, score = float(over_db.max()), float(beyond_db.max()) / margin_db
    text = f"impacts {level_db:.0f} dB over baseline"
    kind = "impacts" if len(recent) > 1 else "knock"
    return [Evidence(bearing, kind, level_db, score, text, margin_db=margin_db)]
