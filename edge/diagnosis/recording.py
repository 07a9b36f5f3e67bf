"""One verdict for a whole recording, of any length, in constant memory."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

from edge.diagnosis.evidence import DEFAULT_MARGINS, Margins
from edge.diagnosis.findings import Findings, examine, is_comparable
from edge.diagnosis.health import Health, State
from edge.diagnosis.model_file import Model
from edge.diagnosis.observer import Observation, Observer
from edge.diagnosis.verdict import TOP_LEVEL
from edge.window import Window

STRETCH_S = 20
STRETCH_WINDOWS = (5, 200)


@dataclass(frozen=True)
class Outcome:
    health: Health
    window: Window  # the last of those that it rests on
    findings: Findings | None = None


def judge_recording(
    windows: Iterable[Window],
    model: Model,
    margins: Margins = DEFAULT_MARGINS,
) -> Outcome:
    """The worst of its stretches, so that an hour of health does not hide a minute of damage."""
    fewest, most = STRETCH_WINDOWS
    length = min(max(round(STRETCH_S / model.machine.window_s), fewest), most)
    observer = Observer()
    stretch: deque[Observation] = deque(maxlen=length)
    unjudged: list[Window] = []  # the stretch's latest window, until a verdict has covered it
    worst: tuple[float, Outcome] | None = None
    states: Counter[State] = Counter()
    examples: dict[State, Outcome] = {}

    def close() -> None:
        nonlocal worst
        if unjudged:
            scored = _judge(list(stretch), unjudged.pop(), model, margins)
            worst = scored if worst is None or scored[0] > worst[0] else worst

    readings = 0
    for window in windows:
        seen = observer.observe(window, model.machine, model, model.baseline)
        state = State.HEALTHY if seen.reading and seen.is_sound else seen.health.state
        states[state] += 1
        examples.setdefault(state, Outcome(seen.health, window))
        if seen.reading:
            if stretch and not is_comparable(stretch[0], seen):
                close()
                stretch.clear()
            stretch.append(seen)
            unjudged[:] = [window]
            readings += 1
            if readings % length == 0:
                close()
    close()

    sound = states.pop(State.HEALTHY, 0)
    is_damaged = worst is not None and worst[0] >= 1
    if worst is None or not (is_damaged or sound > states[State.SENSOR_FAULT]):
        return examples[State.SENSOR_FAULT if worst else states.most_common(1)[0][0]]
    outcome = worst[1]
    if states and not is_damaged:
        why = examples[states.most_common(1)[0][0]].health.reason
        note = f"{states.total()} of {sound + states.total()} windows were not judged ({why})"
        reason = f"{outcome.health.reason}; {note}"
        return replace(outcome, health=replace(outcome.health, reason=reason))
    return outcome


def _judge(
    stretch: list[Observation], window: Window, model: Model, margins: Margins
) -> tuple[float, Outcome]:
    findings = examine(stretch, model.machine, model, model.baseline, margins)
    verdict = findings.verdict
    level = min(int(verdict.score), TOP_LEVEL)
    fault = (*verdict.faults, "unknown")[0] if level else "none"
    health = findings.judged(stretch[-1].health, level, fault, verdict.score, model)
    if not level and verdict.patient_score >= 1:
        health = replace(health, reason=f"too weak to count unless it persists: {health.reason}")
    return verdict.score, Outcome(health, window, findings)
