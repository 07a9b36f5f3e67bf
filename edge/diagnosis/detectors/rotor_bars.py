"""Broken or cracked rotor bars, from the current's sidebands at the measured slip."""

from collections.abc import Sequence

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.detectors.levels import MARGIN_DB
from edge.diagnosis.measure.indicators import ROTOR_BARS
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.verdict.verdict import ALARM_DB
from edge.machine.component import Component

# Against the supply line. One broken bar of N gives about 1 / (2 N) at full load: -35 dB with 28
# bars, and -41 with 56. No cage is quite even, so a sound one shows some.
SOUND_DB = -55.0
WARNING_DB = -45.0
BROKEN_DB = -35.0


def detect(
    recent: Sequence[Measurement], reference: Reference | None, shaft: Component
) -> list[Evidence]:
    found = recent[-1].sidebands
    if not shaft.is_motor or not found:
        return []
    # A rotor with as many cooling ducts as poles has these sidebands from new.
    excused_db = 0.0
    if reference and reference.origin == "accepted" and ROTOR_BARS in reference.levels_db:
        excused_db = max(reference.levels_db[ROTOR_BARS].item() + MARGIN_DB - WARNING_DB, 0)
    score = max(found.level_db - excused_db - SOUND_DB, 0) / (WARNING_DB - SOUND_DB)
    text = (
        f"current sidebands at twice the slip of {found.slip:.1%}, {-found.level_db:.0f} dB under "
        "the supply line, suggest broken rotor bars"
    )
    return [
        Evidence(
            shaft,
            ROTOR_BARS,
            found.level_db,
            score,
            text,
            size_db=max(ALARM_DB + found.level_db - BROKEN_DB, 0),
            is_absolute=True,
        ).naming("rotor_bars")
    ]
