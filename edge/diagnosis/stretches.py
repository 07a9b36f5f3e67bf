"""One verdict for a whole recording, of any length, in constant memory."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.diagnosis.alarm import AlarmState
from edge.diagnosis.assessment import Assessment
from edge.diagnosis.baseline import Reference
from edge.diagnosis.detectors import harmonic_families
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement, measure
from edge.diagnosis.monitor import Monitor, component_state, is_comparable, notes
from edge.diagnosis.rules import weigh
from edge.diagnosis.states import State
from edge.diagnosis.verdict import TOP_LEVEL, Verdict, health_index, judge, state_of
from edge.window import Trace, Window

STRETCH_S = 20
STRETCH_WINDOWS = (5, 200)
FEW_TURNS = 15  # of the shaft in a window; with fewer, windows are joined to name the part
JOINED_TURNS = 60
JOINED_NAMING = 1.5  # one window is not averaged, and the baseline has seen none so long


@dataclass(frozen=True)
class Outcome:
    assessment: Assessment
    window: Window  # the last of those that it rests on
    score: float = 0


def judge_recording(windows: Iterable[Window], monitor: Monitor) -> Outcome:
    """The worst of its stretches, so that an hour of health does not hide a minute of damage."""
    stretches = _Stretches(monitor)
    sound = 0
    others: Counter[State] = Counter()
    examples: dict[State, Outcome] = {}
    for window in windows:
        measured = measure(window, monitor.machine, None, monitor.classifier)
        unjudged = monitor.screen(measured)
        stretches.add(window, None if unjudged else measured)
        if measured.is_sound and not unjudged:
            sound += 1
        else:
            unjudged = unjudged or monitor.unjudged(measured)
            others[unjudged.state] += 1
            examples.setdefault(unjudged.state, Outcome(unjudged, window))

    worst = stretches.close()
    if worst and (worst.score >= 1 or not others):
        return worst
    commonest = examples[others.most_common(1)[0][0]]
    if worst is None:
        return commonest
    if sound <= others[State.SENSOR_FAULT]:
        return examples[State.SENSOR_FAULT]
    reason = (
        f"{worst.assessment.reason}; {others.total()} of {sound + others.total()} windows "
        f"were not judged ({commonest.assessment.reason})"
    )
    return replace(worst, assessment=replace(worst.assessment, reason=reason))


class _Stretches:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        fewest, most = STRETCH_WINDOWS
        self._length = min(max(round(STRETCH_S / monitor.machine.window_s), fewest), most)
        self._seen: deque[Measurement] = deque(maxlen=self._length)
        self._unjudged = 0  # the last stretch overlaps the one before, so that it is not short
        self._unbroken: deque[Window] = deque()
        self._is_broken = False
        self._worst: Outcome | None = None

    def add(self, window: Window, seen: Measurement | None) -> None:
        if seen is None:
            self._is_broken = True
            return
        if self._seen and not is_comparable(self._seen[0], seen):
            self.close()
            self._seen.clear()
            self._is_broken = True
        turns = seen.shaft_hz * window.duration_s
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
        monitor, recent = self._monitor, list(self._seen)
        assert recent[-1].point
        reference = monitor.baseline.reference(recent[-1].point)
        found = monitor.evidence(recent, reference)

        def verdict_of(found: list[Evidence]) -> Verdict:
            bearings = [each for each in weigh(found) if each.component.kind == "bearing"]
            return judge(bearings, has_baseline=True, has_lasted=False)

        verdict = verdict_of(found)
        if verdict.score >= 1 and len(self._unbroken) > 1:
            lines = _joined_lines(self._unbroken, monitor, reference, len(recent))
            renamed = lines + [
                e for e in found if e.kind not in ("lines", "weak lines", "indicator")
            ]
            if (named := verdict_of(renamed)).faults:
                found, verdict = renamed, replace(named, score=max(named.score, verdict.score))
        level = min(int(verdict.score), TOP_LEVEL)
        alarm = AlarmState(level=level, fault=(*verdict.faults, "unknown")[0] if level else "none")
        assessment = replace(
            monitor.unjudged(recent[-1]),
            state=state_of(level),
            reason="; ".join([verdict.reason, *notes(found, recent, reference)]),
            components={"": component_state(alarm, health_index(verdict.score), recent)},
            evidence=found,
            recent=recent,
            reference=reference,
        )
        return Outcome(assessment, self._unbroken[-1], verdict.score)


def _joined_lines(
    windows: Sequence[Window], monitor: Monitor, reference: Reference, averaged: int
) -> list[Evidence]:
    """One long window parts lines that short ones blur. It can only add to damage found."""
    traces = {
        name: Trace(np.concatenate([each.traces[name].samples for each in windows]), trace.rate_hz)
        for name, trace in windows[-1].traces.items()
    }
    joined = replace(windows[-1], traces=traces, duration_s=sum(w.duration_s for w in windows))
    # The healthy machine's lines would stand higher in a longer window too.
    usual = 1 + (reference.spectra["modulation"] - 1).clip(0) * len(windows)
    reference = replace(reference, spectra={"modulation": usual})
    recent, naming_db = (
        [measure(joined, monitor.machine)],
        JOINED_NAMING * harmonic_families.NAMING_DB,
    )
    return [
        each
        for bearing in monitor.machine.components
        for each in harmonic_families.detect(recent, reference, bearing, naming_db, averaged)
    ]
