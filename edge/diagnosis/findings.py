"""Weighing a run of windows, and putting the outcome into a Health."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any

import numpy as np

from edge.diagnosis.baseline import Baseline, Reference
from edge.diagnosis.evidence import Evidence, Margins, Rise, weigh
from edge.diagnosis.indicators import TOTAL, OperatingPoint
from edge.diagnosis.observer import Sighting
from edge.diagnosis.prediction import Prediction
from edge.diagnosis.states import FAULT_CODES, FIRST_USER_FAULT_CODE
from edge.diagnosis.verdict import Verdict, Vote, health_index, judge, state_of
from edge.machine import Machine
from edge.model.model_file import Model
from edge.publish.health import Health

SAME_DUTY = 0.05  # readings further apart in speed are not averaged
SAME_MACHINE_DB = 3


def fault_codes(model: Model | None) -> dict[str, int]:
    own = [name for name in (model.classes if model else ()) if name not in FAULT_CODES]
    return FAULT_CODES | {name: code for code, name in enumerate(own, FIRST_USER_FAULT_CODE)}


@dataclass(frozen=True)
class Findings:
    reference: Reference | None
    evidence: Evidence
    vote: Vote
    verdict: Verdict
    opinions: list[Prediction]

    def indicators(self) -> dict[str, Any]:
        evidence = self.evidence
        if not evidence.has_baseline:
            return {}
        # The strongest bearing's comb comes first, so it is written last.
        lines = {f"{comb.fault}_db": round(comb.excess_db, 1) for comb in evidence.combs[::-1]}
        return lines | {
            "rise_db": _db(evidence.broadband),
            "imbalance_db": _db(evidence.imbalance),
            "misalignment_db": _db(evidence.misalignment),
        }

    def judged(
        self, health: Health, level: int, fault: str, score: float, model: Model | None
    ) -> Health:
        codes = fault_codes(model)
        fault = fault if fault in codes else "unknown"  # a class of the model before this one
        grades = [each.grades[fault] for each in self.opinions if fault in each.grades]
        return replace(
            health,
            state=state_of(level),
            reason="; ".join(filter(None, [self.verdict.reason, health.reason])),
            fault=fault,
            fault_code=codes[fault],
            severity=0.0 if not level else median_low(grades) if grades else None,
            severity_level=level,
            health_index=round(health_index(score), 1),
            **self.indicators(),
        )


def examine(
    sightings: Sequence[Sighting],
    machine: Machine,
    model: Model | None,
    baseline: Baseline | None,
    margins: Margins,
    *,
    has_lasted: bool = False,
) -> Findings:
    readings = [each.reading for each in sightings if each.reading]
    opinions = [each.opinion for each in sightings if each.opinion]
    duty = readings[-1].duty
    reference = baseline.reference(duty) if baseline else None
    evidence = weigh(readings, reference, machine, margins)
    vote = Vote.of(
        opinions,
        knows_machine=_knows_machine(model, baseline, duty),
        is_tested=model is not None and model.tested_on_unseen_bearings,
    )
    verdict = judge(evidence, vote, has_lasted=has_lasted)
    return Findings(reference, evidence, vote, verdict, opinions)


def is_comparable(earlier: Sighting, later: Sighting) -> bool:
    assert earlier.reading and later.reading
    return later.reading.duty.is_near(earlier.reading.duty, SAME_DUTY)


def _knows_machine(model: Model | None, baseline: Baseline | None, duty: OperatingPoint) -> bool:
    """To the networks, a machine that is louder or quieter by nature looks novel, or damaged."""
    if model is None or baseline is None:
        return False
    trained, local = model.baseline.band_for(duty), baseline.band_for(duty)
    if trained is None or local is None:
        return False
    apart_db = (trained.levels_at(duty.rpm) - local.levels_at(duty.rpm))[:, TOTAL]
    return bool((np.abs(apart_db) <= SAME_MACHINE_DB).all())


def _db(rise: Rise | None) -> float | None:
    return round(rise.db, 1) if rise else None
