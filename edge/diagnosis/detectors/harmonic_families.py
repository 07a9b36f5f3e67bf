"""A defect is struck at a steady rate, which gives a family of harmonics in the envelope.

It is found at any order and in any band. Geometry and speed only name it.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors.family_search import FamilySearch, HarmonicFamily, describe
from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.detectors.line_sources import LineSources
from edge.diagnosis.measure.indicators import ALL_BANDS, EACH_BAND
from edge.diagnosis.measure.measurement import Measurement, mean_spectra
from edge.diagnosis.verdict.verdict import CLEAR_DB
from edge.features.families import lines_db, widened
from edge.features.frequencies import SPEED_ERROR, WANDER
from edge.features.orders import STEP
from edge.machine.component import Component
from edge.window import FloatArray

MARGIN_DB = 3.5  # the least margin: a little over twice the power
CHANCE_DB = 3.0  # what noise adds to the best of a thousand orders, in one window
LEAST_INNER_ORDER = 4.3  # with seven balls, the fewest in use
CAGE_ORDER = 0.39  # within 0.03 for nearly every ball bearing


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    if not reference:
        return []
    latest, sources = recent[-1], LineSources(recent[-1], bearing)
    # A baseline of format 1 has only the mean of the bands.
    names = [ALL_BANDS, *(name for name in EACH_BAND if name in reference.spectra)]
    levels_db = lines_db(mean_spectra(recent, names))
    usual_db = _usual_db(
        np.stack([reference.spectra[name] for name in names], 1), latest, reference
    )
    search = FamilySearch.of(levels_db, usual_db, sources)
    pooled = search.in_bands(0)
    banded = search.in_bands(slice(1, None)) if names[1:] else pooled

    best, size_db = banded.strongest(), pooled.strongest().level_db
    chance_db = CHANCE_DB * (len(recent) ** -0.5 + reference.windows**-0.5)
    has_scatter = "line_peak" in reference.variances
    scatter_db = fmean(reference.spread_db("line_peak").flat) if has_scatter else 0
    margin_db = (MARGIN_DB + chance_db + scatter_db) * reference.slack
    # An outer race has no sidebands, so its lines can be clear by standing alone.
    named = {
        fault: family
        for fault, family in pooled.parts(MARGIN_DB).items()
        if family.level_db >= CLEAR_DB or pooled.contrast_db(family) >= CLEAR_DB
    }

    def lines(family: HarmonicFamily, fault: str | None, level_db: float) -> Evidence:
        text = describe(family, fault, latest, bearing)
        hint = "" if bearing.fault_orders else _hint(family, pooled, sources)
        return Evidence(
            bearing,
            "lines",
            family.level_db,
            level_db / margin_db,
            f"{text}, {family.level_db:.0f} dB over baseline{hint}",
            fault=fault,
            signal=latest.signals[family.signal].spec.name,
            order=family.order,
            size_db=size_db,
        )

    found = [lines(family, fault, best.level_db) for fault, family in named.items()]
    if not found:  # one band may show a harmonic best, so the order is that which all bands share
        shared = pooled.parent_of(pooled.strongest())
        family = shared if shared.level_db >= best.level_db / 2 else banded.parent_of(best)
        found = [lines(family, None, best.level_db)]
    unclear = banded.strongest_unclear()
    found.append(
        lines(unclear, None, unclear.level_db).as_doubt(
            "a bearing, a shaft or the supply could each make them: inspect it, then run "
            "`spallwatch accept`"
        )
    )
    return found + [
        Evidence(bearing, "part", family.level_db, 0, "", key=f"{fault}_db")
        for fault, family in pooled.each_part.items()
    ]


def _usual_db(usual: FloatArray, latest: Measurement, reference: Reference) -> FloatArray:
    """The baseline's lines, wherever they may lie: further off if the speed is new or vague."""
    usual_db = lines_db(usual)
    near_db = widened(usual_db, round(WANDER / (STEP - 1)))
    if latest.is_shaft_measured and reference.is_shaft_measured and reference.is_own:
        return near_db
    clear_db = usual_db * (usual_db >= CLEAR_DB)
    return np.asarray(np.maximum(near_db, widened(clear_db, round(SPEED_ERROR / (STEP - 1)))))


def _hint(family: HarmonicFamily, pooled: FamilySearch, sources: LineSources) -> str:
    """For a bearing whose orders are not known: which part such a family suggests."""
    family = replace(family, row=family.row[:1])
    # A defect passes through the load zone with the shaft on the inner race, else with the cage.
    shaft_db, cage_db = (pooled.sidebands_db(family, spacing) for spacing in (1, CAGE_ORDER))
    if cage_db > max(shaft_db, MARGIN_DB):
        return " (sidebands at the cage's speed suggest a ball)"
    if shaft_db > MARGIN_DB and family.order > LEAST_INNER_ORDER * sources.ratio:
        return " (such an order, with sidebands at the shaft's speed, suggests the inner race)"
    return " (such an order and sidebands suggest the outer race)"
