"""One verdict from the rise over the baseline, the fault lines and the networks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge.diagnosis.evidence import Evidence, Rise
from edge.diagnosis.lines import LEAST_CONTRAST_DB, HarmonicFamily
from edge.diagnosis.prediction import Prediction
from edge.diagnosis.states import State

ALARM_LEVEL = 3
TOP_LEVEL = 5
# The damage, in dB, at which the score reaches 1, 2 and so on to 6.
DAMAGE_DB = (6, 12, 18, 26, 34, 42)
TOP_WARNING = 2.7  # low enough to let an alarm fall through its deadband
LASTING_DB = 6  # added to a smooth rise that has outlasted its harmless causes
CONFIDENT = 0.8
SUPPORT = 1.25  # a second kind of evidence lowers the margins by a fifth
CAGE_FACTOR = 2  # damaged balls and races shake the cage too

NO_RISE = Rise(0, 0)


@dataclass(frozen=True)
class Vote:
    """What the networks made of the recent windows."""

    fault: str | None = None  # most windows were confidently, and familiarly, of this class
    is_novel: bool = False
    knows_machine: bool = False  # it was trained on a machine and duty like this one
    is_tested: bool = False  # on bearings that it had not seen

    @classmethod
    def of(cls, opinions: Sequence[Prediction], *, knows_machine: bool, is_tested: bool) -> "Vote":
        sure = Counter(
            each.fault
            for each in opinions
            if each.novelty <= 1 and (each.confidence or 0) >= CONFIDENT and each.fault != "none"
        )
        fault = next((name for name, n in sure.items() if 2 * n > len(opinions)), None)
        is_novel = 2 * sum(each.novelty > 1 for each in opinions) > len(opinions)
        return cls(fault, is_novel, knows_machine, is_tested)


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


def judge(evidence: Evidence, vote: Vote, *, has_lasted: bool = False) -> Verdict:
    """`has_lasted`: a broadband rise has stood for a running day."""
    margins = evidence.margins
    broadband, impacts = evidence.broadband or NO_RISE, evidence.impacts or NO_RISE
    combs = [comb for comb in evidence.combs if comb.contrast_db >= LEAST_CONTRAST_DB]

    def lines_share(margin_db: float) -> float:
        return max((_share(comb, margin_db) for comb in combs), default=0)

    named = _named([comb for comb in combs if _is_clear(comb, evidence)])
    # Any change of load is novel, so novelty backs only the lines, which load does not make.
    agrees = vote.knows_machine and vote.fault is not None
    level_support = SUPPORT if agrees or named else 1
    line_support = SUPPORT if agrees or (vote.knows_machine and vote.is_novel) else 1
    firm, weak = lines_share(margins.firm_lines_db), lines_share(margins.weak_lines_db)
    share = max(line_support * firm, level_support * max(broadband.share, impacts.share), 0)
    if agrees and vote.is_tested:
        share = max(share, 1)

    sharp_db = max(combs[0].excess_db if weak >= 1 else 0, impacts.db if impacts.share >= 1 else 0)
    is_sharp = firm >= 1 or impacts.share >= 1
    damage_db = max(broadband.db, 0) + sharp_db + (LASTING_DB if has_lasted and not is_sharp else 0)
    grade = float(np.interp(damage_db, DAMAGE_DB, range(1, TOP_LEVEL + 2)))
    if not (is_sharp or has_lasted) or not evidence.has_baseline:
        grade = min(grade, TOP_WARNING)

    faults = tuple(dict.fromkeys([*(comb.fault for comb in named), *filter(None, [vote.fault])]))
    patient = max(share, weak)
    shown = named or [comb for comb in combs[:1] if line_support * weak >= 1]
    return Verdict(
        score=grade if share >= 1 else share,
        patient_score=grade if patient >= 1 else patient,
        faults=faults,
        reason=_reason(evidence, vote, shown, bool(named), level_support, patient >= 1),
        has_broadband_rise=broadband.share >= 1,
    )


def _share(comb: HarmonicFamily, margin_db: float) -> float:
    # A line that the healthy machine already has comes and goes with load and warmth.
    margin_db += comb.usual_db / 4
    return comb.excess_db / (margin_db * (CAGE_FACTOR if comb.fault == "cage" else 1))


def _is_clear(comb: HarmonicFamily, evidence: Evidence) -> bool:
    """Naming a part takes more than finding damage."""
    margins = evidence.margins
    needed_db = margins.naming_db * (CAGE_FACTOR if comb.fault == "cage" else 1)
    return (
        comb.is_distinct
        and comb.harmonics >= 2
        and comb.excess_db >= min(margins.weak_lines_db, margins.firm_lines_db - 2)
        and comb.clarity_db >= needed_db
    )


def _named(clear: list[HarmonicFamily]) -> list[HarmonicFamily]:
    # The outer race's lines are cage harmonics too, and any damaged part shakes the cage.
    if clear and clear[0].fault == "cage":
        clear = [comb for comb in clear if comb.fault != "outer_race"]
    parts = [comb for comb in clear if comb.fault != "cage"] or clear
    # A strong fault's sidebands fall all over the spectrum, so a second one must be comparable.
    parts = [comb for comb in parts if comb.excess_db >= parts[0].excess_db / 2]
    return sorted(parts, key=lambda comb: -comb.clarity_db)


def _reason(
    evidence: Evidence,
    vote: Vote,
    combs: list[HarmonicFamily],
    is_named: bool,
    support: float,
    is_damaged: bool,
) -> str:
    broadband, impacts = evidence.broadband or NO_RISE, evidence.impacts or NO_RISE
    over = "baseline" if evidence.has_baseline else "the noise floor"
    clauses = [_describe(comb, combs, evidence.shaft_hz, over) for comb in _distinct(combs)]
    if clauses and not is_named:
        clauses[0] += ", not clear enough to name the part"
    if support * impacts.share >= 1:
        clauses.append(f"impacts {impacts.db:.0f} dB over baseline")
    if support * broadband.share >= 1:
        rise = f"broadband vibration {broadband.db:.0f} dB over baseline"
        smooth = (
            " with no fault lines or impacts (lubrication, cavitation, alignment and load can "
            "also cause this)"
        )
        clauses.append(rise if clauses else rise + smooth)
    if vote.fault and is_damaged:
        clauses.append(f"the classifier finds {vote.fault}")
    if not is_damaged:
        clauses = ["no sign of bearing damage"]
    for name, shaft in ("imbalance", evidence.imbalance), ("misalignment", evidence.misalignment):
        if shaft and shaft.share >= 1 and shaft.db > broadband.db:
            clauses.append(f"shaft lines {shaft.db:.0f} dB over baseline suggest {name}")
    if evidence.is_muffled:
        clauses.append("vibration is well under the baseline, so check the sensor's mounting")
    if evidence.has_baseline and not evidence.is_duty_learned:
        clauses.append("this speed or load is new, so margins are wider")
    return "; ".join(clauses)


def _distinct(combs: list[HarmonicFamily]) -> list[HarmonicFamily]:
    return [comb for comb in combs if _alike(comb, combs)[0] is comb]


def _alike(comb: HarmonicFamily, combs: list[HarmonicFamily]) -> list[HarmonicFamily]:
    """Two bearings of nearly one size claim the same lines."""
    return [c for c in combs if c.fault == comb.fault and abs(c.order / comb.order - 1) < 0.01]


def _describe(comb: HarmonicFamily, combs: list[HarmonicFamily], shaft_hz: float, over: str) -> str:
    bearings = " or ".join(each.bearing for each in _alike(comb, combs) if each.bearing)
    return (
        f"{comb.fault.replace('_', '-')} line{f' of {bearings}' if bearings else ''} "
        f"at {comb.order * shaft_hz:.1f} Hz in {comb.signal}"
        f"{f' with {comb.harmonics} harmonics' if comb.harmonics > 1 else ''}"
        f"{' and sidebands' if comb.has_sidebands else ''}, {comb.excess_db:.0f} dB over {over}"
    )
