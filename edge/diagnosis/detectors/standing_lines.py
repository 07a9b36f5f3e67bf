"""Lines far over the floor, whatever was learned: a baseline can excuse only so much."""

from collections.abc import Sequence

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors import impacts
from edge.diagnosis.detectors.family_search import FamilySearch, HarmonicFamily, describe
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.detectors.levels import median_db
from edge.diagnosis.detectors.line_sources import RACES, LineSources
from edge.diagnosis.measure.indicators import ALL_BANDS
from edge.diagnosis.measure.measurement import Measurement, mean_spectra
from edge.features.families import family_db, lines_db
from edge.machine import MARGIN_FACTORS
from edge.machine.component import Component
from edge.window import FloatArray

# Over the floor, in the mean of the bands.
PLAIN_DB = 18.0  # sound bearings have shown up to 17
STRUCK_DB = 14.0  # with impacts: a spall is struck, and a sound race's waviness only hums
SUSPECT_DB = 10.0  # most damaged races show as much, and so do some sound ones
ELSEWHERE_DB = 2.0  # more, where the geometry has no race
SETTLE = "they may be damage from before the start: inspect it, then run `spallwatch accept`"


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    if reference and reference.origin == "accepted":
        return []
    latest, sources = recent[-1], LineSources(recent[-1], bearing)

    def lines(family: HarmonicFamily, fault: str | None, margin_db: float) -> Evidence:
        text = (
            f"{describe(family, fault, latest, bearing)}, {family.level_db:.0f} dB over the floor"
        )
        return Evidence(
            bearing,
            "standing lines",
            family.level_db,
            family.level_db / margin_db,
            text,
            fault=fault,
            signal=latest.signals[family.signal].spec.name,
            order=family.order,
            size_db=family.level_db - SUSPECT_DB,
            is_absolute=True,
        )

    def races(search: FamilySearch, margin_db: float) -> list[Evidence]:
        parts = search.parts(margin_db / 2).items()
        return [lines(family, fault, margin_db) for fault, family in parts if fault in RACES]

    now = mean_spectra(recent, [ALL_BANDS])[:, 0]
    plain, doubts = [], []
    if search := _search(now, PLAIN_DB if reference else STRUCK_DB, sources):
        plain = [each for each in races(search, PLAIN_DB) if each.share >= 1]
        if not plain and not reference:  # a baseline would tell better whether they are new
            struck = races(search, STRUCK_DB)
            plain = [
                each for each in struck if each.share >= 1 and _has_impacts(recent, each.signal)
            ]
        doubts.append(lines(search.strongest_unclear(sources.races), None, PLAIN_DB))
    is_vouched_for = reference and reference.origin != "learned"
    learned = reference.spectra[ALL_BANDS] if reference else now
    if not is_vouched_for and (search := _search(learned, SUSPECT_DB, sources)):
        # Lines at any order count too, in case the geometry is wrong.
        any_order_db = SUSPECT_DB + ELSEWHERE_DB * bool(bearing.fault_orders)
        doubts += [*races(search, SUSPECT_DB), lines(search.strongest(), None, any_order_db)]
    return plain + [each.as_doubt(SETTLE) for each in doubts]


def _search(spectra: FloatArray, margin_db: float, sources: LineSources) -> FamilySearch | None:
    """None, which saves the time, if no family there could reach the margin."""
    levels_db = lines_db(spectra)
    is_in_reach = family_db(levels_db).max() >= min(MARGIN_FACTORS.values()) * margin_db
    return FamilySearch.of(levels_db, 0, sources) if is_in_reach else None


def _has_impacts(recent: Sequence[Measurement], signal: str | None) -> bool:
    """Twice the kurtosis of smooth noise, in some band."""
    names = [each.spec.name for each in recent[-1].signals_of("vibration")]
    if signal not in names:
        return False
    return bool(median_db(recent, "impacts")[names.index(signal), 0] >= impacts.MARGIN_DB)
