"""One verdict for a whole recording, of any length, in constant memory."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.diagnosis.evidence import DEFAULT_MARGINS, Margins
from edge.diagnosis.findings import Findings, examine, is_comparable
from edge.diagnosis.indicators import take_reading
from edge.diagnosis.lines import find_combs
from edge.diagnosis.observer import Observer, Sighting
from edge.diagnosis.states import State
from edge.diagnosis.verdict import TOP_LEVEL, judge
from edge.features.signal import condition_window
from edge.model.model_file import Model
from edge.publish.health import Health
from edge.window import Trace, Window

STRETCH_S = 20
STRETCH_WINDOWS = (5, 200)
FEW_TURNS = 15  # of the shaft in a window; with fewer, windows are joined to name the part
JOINED_TURNS = 60
JOINED_NAMING = 1.5  # one window is not averaged, and the baseline has seen none so long


@dataclass(frozen=True)
class Outcome:
    health: Health
    window: Window  # the last of those that it rests on
    findings: Findings | None = None

    @property
    def score(self) -> float:
        return self.findings.verdict.score if self.findings else 0


def judge_recording(
    windows: Iterable[Window], model: Model, margins: Margins = DEFAULT_MARGINS
) -> Outcome:
    """The worst of its stretches, so that an hour of health does not hide a minute of damage."""
    observer, stretches = Observer(), _Stretches(model, margins)
    sound = 0
    others: Counter[State] = Counter()
    examples: dict[State, Outcome] = {}
    for window in windows:
        seen = observer.observe(window, model.machine, model, model.baseline)
        stretches.add(window, seen)
        if seen.reading and seen.is_sound:
            sound += 1
        else:
            others[seen.health.state] += 1
            examples.setdefault(seen.health.state, Outcome(seen.health, window))

    worst = stretches.close()
    if worst and (worst.score >= 1 or not others):
        return worst
    commonest = examples[others.most_common(1)[0][0]]
    if worst is None:
        return commonest
    if sound <= others[State.SENSOR_FAULT]:
        return examples[State.SENSOR_FAULT]
    reason = (
        f"{worst.health.reason}; {others.total()} of {sound + others.total()} windows "
        f"were not judged ({commonest.health.reason})"
    )
    return replace(worst, health=replace(worst.health, reason=reason))


class _Stretches:
    def __init__(self, model: Model, margins: Margins) -> None:
        self._model, self._margins = model, margins
        fewest, most = STRETCH_WINDOWS
        self._length = min(max(round(STRETCH_S / model.machine.window_s), fewest), most)
        self._seen: deque[Sighting] = deque(maxlen=self._length)
        self._unjudged = 0  # the last stretch overlaps the one before, so that it is not short
        self._unbroken: deque[Window] = deque()
        self._is_broken = False
        self._worst: Outcome | None = None

    def add(self, window: Window, seen: Sighting) -> None:
        if seen.reading is None:
            self._is_broken = True
            return
        if self._seen and not is_comparable(self._seen[0], seen):
            self.close()
            self._seen.clear()
            self._is_broken = True
        turns = seen.reading.shaft_hz * window.duration_s
        if self._is_broken or not window.continues or turns >= FEW_TURNS:
            self._unbroken.clear()
        elif len(self._unbroken) >= min(JOINED_TURNS / turns, self._length):
            self._unbroken.popleft()
        self._unbroken.append(window)
        self._is_broken = False
        self._seen.append(seen)
        self._unjudged += 1
        if self._unjudged == self._length:
            self.close()

    def close(self) -> Outcome | None:
        """Judges what is left, and gives the worst so far."""
        if self._unjudged:
            self._unjudged = 0
            outcome = self._judge()
            if self._worst is None or outcome.score > self._worst.score:
                self._worst = outcome
        return self._worst

    def _judge(self) -> Outcome:
        model = self._model
        findings = examine(self._seen, model.machine, model, model.baseline, self._margins)
        if findings.verdict.score >= 1 and len(self._unbroken) > 1:
            findings = _named_from_joined(findings, self._unbroken, model)
        verdict = findings.verdict
        level = min(int(verdict.score), TOP_LEVEL)
        fault = (*verdict.faults, "unknown")[0] if level else "none"
        health = findings.judged(self._seen[-1].health, level, fault, verdict.score, model)
        if not level and verdict.patient_score >= 1:
            health = replace(health, reason=f"too weak unless it persists: {health.reason}")
        return Outcome(health, self._unbroken[-1], findings)


def _named_from_joined(findings: Findings, windows: Sequence[Window], model: Model) -> Findings:
    """One long window parts lines that short ones blur. It can only add to damage found."""
    traces = {
        name: Trace(np.concatenate([each.traces[name].samples for each in windows]), trace.rate_hz)
        for name, trace in windows[-1].traces.items()
    }
    joined = replace(windows[-1], traces=traces)
    assert joined.rpm and findings.reference
    reading = take_reading(condition_window(joined, model.machine), joined.rpm, model.machine)
    # The healthy machine's lines would stand higher in a longer window too.
    usual = 1 + (findings.reference.orders - 1).clip(0) * len(windows)
    margins = findings.evidence.margins
    evidence = replace(
        findings.evidence,
        margins=replace(margins, naming_db=JOINED_NAMING * margins.naming_db),
        shaft_hz=reading.shaft_hz,
        spectra=reading.orders,
        combs=find_combs(reading.orders, usual, reading, model.machine),
    )
    named = judge(evidence, findings.vote)
    if not named.faults:
        return findings
    verdict = replace(named, score=max(named.score, findings.verdict.score))
    reference = replace(findings.reference, orders=usual)
    return replace(findings, reference=reference, evidence=evidence, verdict=verdict)
