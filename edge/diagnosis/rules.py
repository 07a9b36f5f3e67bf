"""The few rules that weigh one detector's evidence against another's."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge.diagnosis.evidence import Evidence
from edge.diagnosis.verdict import LARGE_RISE_DB


@dataclass(frozen=True)
class Rule:
    """Where a `cause` counts, these `effects` are only a doubt."""

    causes: tuple[str, ...]
    effects: tuple[str, ...]
    what_settles_it: str
    up_to_db: float = float("inf")

    def explains(self, sign: Evidence) -> bool:
        """Never a sign that names a part."""
        is_effect = sign.kind in self.effects and sign.shows_damage and not sign.fault
        return is_effect and sign.size_db < self.up_to_db


RULES = [
    # A faulty shaft loads a good bearing and rattles its frame, and its harmonics have sidebands.
    Rule(
        ("imbalance", "misalignment"),
        ("impacts", "broadband", "lines"),
        "the shaft may be the cause, so correct that first",
        up_to_db=LARGE_RISE_DB,
    ),
    # A sensor that has come loose rattles.
    Rule(("dullness",), ("impacts", "lines"), "the sensor may be the cause", LARGE_RISE_DB),
    # One blow lifts a whole window's noise.
    Rule(("knock",), ("broadband",), "one window cannot tell this from a knock"),
]


def weigh(evidence: Sequence[Evidence]) -> list[Evidence]:
    counting = {each.kind for each in evidence if each.counts}
    weighed = list(evidence)
    for rule in RULES:
        if counting.intersection(rule.causes):
            weighed = [
                each.as_doubt(rule.what_settles_it) if rule.explains(each) else each
                for each in weighed
            ]
    return weighed
