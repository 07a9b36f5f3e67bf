"""The few rules that weigh one detector's evidence against another's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from edge.diagnosis.evidence import Evidence

MOST_EXCUSE_DB = 6.0
SUPPORT = 1.25  # a second kind of evidence lowers the margins by a fifth
KNOCK_SCORE = 0.79  # too little to warn, even with support, and enough to hold a warning

Rule = Callable[[Evidence, Sequence[Evidence]], Evidence]


def _imbalance_excuses(sign: Evidence, others: Sequence[Evidence]) -> Evidence:
    """An unbalanced rotor loads a good bearing and rattles its frame."""
    rises_db = [each.level_db for each in others if each.kind == "imbalance" and each.score >= 1]
    excuse_db = min(max(rises_db, default=0) / 3, MOST_EXCUSE_DB)
    return replace(sign, score=sign.score * sign.margin_db / (sign.margin_db + excuse_db))


def _one_window_is_a_knock(sign: Evidence, _: Sequence[Evidence]) -> Evidence:
    return replace(sign, score=min(sign.score, KNOCK_SCORE))


def _a_name_supports(sign: Evidence, others: Sequence[Evidence]) -> Evidence:
    is_named = any(each.fault and each.kind in ("lines", "classifier") for each in others)
    return replace(sign, score=sign.score * SUPPORT, support=SUPPORT) if is_named else sign


def _the_networks_support(sign: Evidence, others: Sequence[Evidence]) -> Evidence:
    """Any change of load is novel, so novelty backs only the lines, which load does not make."""
    agrees = any(each.kind in ("classifier", "novelty") for each in others)
    return replace(sign, score=sign.score * SUPPORT, support=SUPPORT) if agrees else sign


RULES: list[tuple[tuple[str, ...], Rule]] = [
    (("broadband", "impacts", "knock"), _imbalance_excuses),
    (("knock",), _one_window_is_a_knock),
    (("broadband", "impacts", "knock"), _a_name_supports),
    (("lines",), _the_networks_support),
]


def weigh(evidence: Sequence[Evidence]) -> list[Evidence]:
    weighed = []
    for sign in evidence:
        for kinds, rule in RULES:
            if sign.kind in kinds:
                sign = rule(sign, [each for each in evidence if _bears_on(each, sign)])
        weighed.append(sign)
    return weighed


def _bears_on(other: Evidence, sign: Evidence) -> bool:
    return other.component == sign.component or other.component.kind == "shaft"
