"""One component's evidence, summed up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.diagnosis.detectors.findings import FLEET, Evidence
from edge.diagnosis.states import State

ALARM_LEVEL = 3
TOP_LEVEL = 5
# The damage at which the score reaches 1, 2 and so on to 6: the rise and the lines together.
DAMAGE_DB = (6, 12, 18, 26, 34, 42)
ALARM_DB = DAMAGE_DB[ALARM_LEVEL - 1]
LARGE_RISE_DB = 13.0  # more than cavitation or grease give, so an alarm whatever its cause
CLEAR_DB = 7.5  # of lines, in the mean of the bands: enough to name a part
OTHER_CAUSES = (
    " with no fault lines or impacts (lubrication, cavitation, alignment, load and the sensor's "
    "mounting can also cause this)"
)


@dataclass(frozen=True)
class Verdict:
    score: float  # under 1 there is no damage; from there up, its whole part is the severity level
    faults: tuple[str, ...]  # the parts that the evidence names, the clearest first
    line_order: float | None
    rise_db: float | None  # a broadband rise that counts
    clauses: tuple[str, ...]  # the damage in words
    doubts: tuple[Evidence, ...]
    nearest: float  # the highest share of its margin that a change reaches, doubts too
    is_named_by_fleet: bool = False


def state_of(level: int) -> State:
    return State.ALARM if level >= ALARM_LEVEL else State.WARNING if level else State.HEALTHY


def health_index(score: float) -> float:
    return float(np.interp(score, [0.4, 1, ALARM_LEVEL, TOP_LEVEL + 1], [100, 80, 50, 0]))


def judge(evidence: Sequence[Evidence]) -> Verdict:
    signs = [each for each in evidence if not each.is_doubt]
    shown = [each for each in signs if each.counts]
    named = [each for each in signs if each.fault]  # even a sign too weak to count may name
    families = [each for each in (*named, *shown) if each.order]
    rise = next((each for each in signs if each.kind == "broadband"), None)

    score = max([0, *(each.score for each in signs)])
    if shown:
        unseen_db = ALARM_DB - LARGE_RISE_DB
        lines_db = max(
            [unseen_db, *(each.size_db for each in (*named, *shown) if each is not rise)]
        )
        damage_db = (rise.size_db if rise else 0) + lines_db
        score = float(np.interp(damage_db, DAMAGE_DB, range(1, TOP_LEVEL + 2)))

    # Standing lines are told only where the baseline has nothing to say of them.
    told = [each for each in signs if each.counts or each.fault]
    told = [each for each in told if each.kind != "standing lines" or each is families[0]]
    # A sound machine's own lines, or its ISO zone, must not keep it from being learned.
    nearest = [e.score for e in evidence if not e.is_absolute or (e.counts and e.order)]
    return Verdict(
        score=score,
        faults=tuple(dict.fromkeys(str(each.fault) for each in named if shown)),
        line_order=families[0].order if families and shown else None,
        rise_db=rise.size_db if rise and rise.counts else None,
        clauses=tuple(each.text + OTHER_CAUSES * (told == [rise]) for each in told if shown),
        doubts=tuple(each for each in evidence if each.is_doubt and each.counts),
        nearest=max([0, *nearest]),
        is_named_by_fleet=bool(named) and named[0].kind == FLEET,
    )
