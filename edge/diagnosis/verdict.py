"""One component's evidence, summed up as a score, the parts that it names and a reason."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.diagnosis.evidence import Evidence
from edge.diagnosis.states import State

ALARM_LEVEL = 3
TOP_LEVEL = 5
# The damage, in dB, at which the score reaches 1, 2 and so on to 6.
DAMAGE_DB = (6, 12, 18, 26, 34, 42)
TOP_WARNING = 2.7  # low enough to let an alarm fall through its deadband
LASTING_DB = 6  # added to a smooth rise that has outlasted its harmless causes
SMOOTH = (
    " with no fault lines or impacts (lubrication, cavitation, alignment and load can also cause "
    "this)"
)


@dataclass(frozen=True)
class Verdict:
    score: float  # under 1 is healthy; from there up, its whole part is the severity level
    patient_score: float  # the same, with lines that are too weak to count until they persist
    faults: tuple[str, ...]  # the parts that the evidence names, the clearest first
    reason: str
    has_broadband_rise: bool


def state_of(level: int) -> State:
    return State.ALARM if level >= ALARM_LEVEL else State.WARNING if level else State.HEALTHY


def health_index(score: float) -> float:
    return float(np.interp(score, [0.4, 1, ALARM_LEVEL, TOP_LEVEL + 1], [100, 80, 50, 0]))


def judge(evidence: Sequence[Evidence], *, has_baseline: bool, has_lasted: bool) -> Verdict:
    """`has_lasted`: a broadband rise has stood for a running day."""

    def counts(*kinds: str) -> bool:
        return any(each.kind in kinds and each.has_own_weight for each in evidence)

    def level_db(kind: str) -> float:
        return max((each.level_db for each in evidence if each.kind == kind), default=0)

    share = max([0, *(each.score for each in evidence if each.kind != "weak lines")])
    patient = max([0, *(each.score for each in evidence)])
    is_sharp = counts("lines", "impacts")
    sharp_db = max(level_db(kind) * counts(kind) for kind in ("weak lines", "impacts"))
    damage_db = (
        max(level_db("broadband"), 0) + sharp_db + LASTING_DB * (has_lasted and not is_sharp)
    )
    grade = float(np.interp(damage_db, DAMAGE_DB, range(1, TOP_LEVEL + 2)))
    if not (is_sharp or has_lasted) or not has_baseline:
        grade = min(grade, TOP_WARNING)

    shown = [each for each in evidence if each.text and (each.fault or each.score >= 1)]
    clauses = list(dict.fromkeys(each.text for each in shown))
    if [each.kind for each in shown] == ["broadband"]:
        clauses[0] += SMOOTH
    return Verdict(
        score=grade if share >= 1 else share,
        patient_score=grade if patient >= 1 else patient,
        faults=tuple(dict.fromkeys(each.fault for each in evidence if each.fault)),
        reason="; ".join(clauses) if patient >= 1 else "no sign of bearing damage",
        has_broadband_rise=counts("broadband"),
    )
