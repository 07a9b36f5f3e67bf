"""The few rules that weigh one detector's evidence against another's."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.diagnosis.detectors.findings import Evidence
from edge.diagnosis.verdict.verdict import LARGE_RISE_DB


@dataclass(frozen=True)
class Rule:
    """Where one of the `causes` counts, the `effects` that name no part are only doubts, unless
    they are large."""

    causes: tuple[str, ...]
    effects: tuple[str, ...]
    what_settles_it: str

    def explains(self, cause: Evidence, effect: Evidence) -> bool:
        if effect.kind not in self.effects:
            return False
        is_beside = (
            cause.component is effect.component or cause.component.kind != effect.component.kind
        )
        is_real = cause.shows_damage if cause.component.kind == "shaft" else cause.counts
        return (
            is_beside
            and (cause.kind in self.causes and is_real)
            and (effect.shows_damage and not effect.fault)
            and effect.size_db < LARGE_RISE_DB
        )


RULES = [
    # A faulty shaft loads a good bearing and rattles its frame, and its harmonics have sidebands.
    Rule(
        ("shaft_1x", "shaft_2x_3x", "shaft_higher"),
        ("impacts", "broadband", "lines"),
        "the shaft may be the cause, so correct that first",
    ),
    # A sensor that has come loose rattles.
    Rule(("dullness",), ("impacts", "lines"), "the sensor may be the cause"),
]


def weigh(evidence: Sequence[Evidence]) -> list[Evidence]:
    counting = [each for each in evidence if each.counts]

    def weighed(sign: Evidence) -> Evidence:
        rules = (rule for rule in RULES if any(rule.explains(cause, sign) for cause in counting))
        rule = next(rules, None)
        return sign.as_doubt(rule.what_settles_it) if rule else sign

    return [weighed(each) if each.counts else each for each in evidence]
