"""Why the state is what it is, and what would settle it, in words."""

from collections.abc import Sequence

from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.verdict.alarm import AlarmState
from edge.diagnosis.verdict.verdict import Verdict

ANSWER = "run `spallwatch reset` after the repair, or `accept` after an inspection"


def common_doubts(
    latest: Measurement, reference: Reference | None, baseline: Baseline, *, learns: bool
) -> list[str]:
    """What keeps this window from vouching for any component."""
    doubts = []
    if latest.is_scrap:
        doubts.append(
            f"{latest.duration_s:.2g} s is too little of a {baseline.window_s:g} s window to show "
            "health: record for longer, or shorten `window_s`"
        )
    if reference and reference.is_far:
        load = " at this load" if latest.point and latest.point.load_db is not None else ""
        doubts.append(
            f"nothing was learned near {latest.stated_rpm:.0f} rpm{load}: "
            + (
                "a healthy verdict at a known speed, a day with no growth, or `spallwatch accept` "
                "will settle it"
                if learns
                else "check the speed, or add healthy recordings of it to the baseline"
            )
        )
    return list(filter(None, [*doubts, baseline.doubt]))


def reason_to_hold(
    alarm: AlarmState,
    verdict: Verdict,
    latest: Measurement,
    reference: Reference | None,
    *,
    is_suspect: bool,
) -> str:
    """Why this window could not show that damage has gone; empty if it could."""
    assert latest.point
    if not latest.is_sound:
        return latest.flaw.reason
    if not reference:
        return "there is no baseline yet"
    if alarm.level and alarm.is_lasting:
        return f"damage does not heal: {ANSWER}"
    if alarm.level and is_suspect:
        return f"the baseline was learned with it: {ANSWER}"
    if verdict.doubts:
        return verdict.doubts[0].text
    # Wide margins at a new speed could hide the damage, so they cannot clear it.
    is_where_seen = alarm.seen_at is not None and latest.point.is_near(alarm.seen_at)
    if latest.is_scrap or (reference.is_far and not is_where_seen):
        return "this speed, load or length of window has no baseline"
    return ""


def reason_for(
    level: int,
    worst: Sequence[Verdict],
    hold: str,
    doubts: Sequence[str],
    latest: Measurement,
) -> str:
    verdict = max(worst, key=lambda each: each.score >= 1)
    if verdict.score >= 1:
        clauses = [
            *verdict.clauses,
            *(text for each in worst if each.faults for text in each.clauses),
        ]
        if not level:
            clauses = [f"not yet confirmed: {'; '.join(dict.fromkeys(clauses))}"]
        clauses += [each.text for each in verdict.doubts if each.kind == "dullness"]
    elif level:
        why = hold or "the signs are fading, but have not stayed away"
        clauses = [f"earlier damage is held, as {why}"]
    else:
        clauses = [*(each.doubts[0].text for each in worst if each.doubts), *doubts]
        clauses = clauses or ["no sign of bearing damage"]
    return "; ".join(dict.fromkeys(filter(None, [*clauses, latest.flaw.reason])))


def machine_reason(level: int, verdict: Verdict, hold: str) -> str:
    """Empty while the machine is sound."""
    if not level:
        return f"machine: {verdict.doubts[0].text}" if verdict.doubts else ""
    why = hold or "the signs have not yet stayed away"
    return f"machine: {'; '.join(verdict.clauses) or f'an earlier fault is held, as {why}'}"
