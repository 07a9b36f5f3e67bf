"""Worn and spalled raceways lift the noise under the tones, with or without lines."""

from collections.abc import Sequence
from dataclasses import replace

from edge.diagnosis.baseline import Reference
from edge.diagnosis.detectors.levels import MARGIN_DB, gain_db, on_all_sensors, rise_db
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement
from edge.machine.component import Component


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    # In a scrap of a window, tones spread into the floor.
    if not reference or "floor" not in reference.levels_db or recent[-1].is_scrap:
        return []
    rises_db = rise_db(recent, reference, "floor")
    beyond_db = (rises_db - reference.spreads_db["floor"]) / reference.slack
    scores = beyond_db / (MARGIN_DB + gain_db(recent, reference))
    # Tones count in the figure, but not in the score: a neighbour's are no damage.
    level_db = float(max(rises_db.max(), rise_db(recent, reference, "upper_power").max()))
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
    local = replace(rise, kind="local", score=float(scores.max()), key=None, size_db=0)
    return [rise, local.as_doubt(f"only in {loudest}: check what is near that sensor")]
