"""A loose or failing sensor passes less, high frequencies first, and damage shows there."""

from collections.abc import Sequence

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.detectors.levels import GAIN_DB, MARGIN_DB, rise_db
from edge.diagnosis.measure.measurement import Measurement
from edge.machine.component import Component


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    if not reference or "floor" not in reference.levels_db:
        return []
    # No knock makes a window quieter, so the latest is enough.
    falls_db = -rise_db(recent[-1:], reference, "floor")
    upper = slice(falls_db.shape[1] // 2, None)
    beyond_db = (falls_db - reference.spread_db("floor"))[:, upper].max(axis=1)
    row = int(beyond_db.argmax())
    name, level_db = recent[-1].signals_of("vibration")[row].spec.name, falls_db[row, upper].max()
    score = float(beyond_db[row]) / (MARGIN_DB + GAIN_DB) / reference.slack
    text = f"{name} has gone dull, {level_db:.0f} dB under baseline at high frequencies"
    return [
        Evidence(bearing, "dullness", float(level_db), score, text).as_doubt(
            "check the sensor's mounting, and if that is sound, run `spallwatch accept`"
        )
    ]
