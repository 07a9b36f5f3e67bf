"""Runs recordings through the agent's Monitor, to learn a baseline or to diagnose them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, cycle, groupby, islice, repeat
from operator import itemgetter
from typing import TypeVar

from edge.diagnosis.assessment import Assessment
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors.findings import Finding
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.monitor import Monitor
from edge.diagnosis.states import State
from edge.diagnosis.verdict.memory import Memory
from edge.errors import InputError
from edge.machine import Machine
from edge.model.model_file import Model
from edge.outcome import Moment, Moments
from edge.outcome import Outcome as Outcome
from edge.parallel import spread
from edge.recordings.manifest import Row
from edge.recordings.windows import read_windows
from edge.storage.history.capture import Capture
from edge.storage.history.evidence import LastWindows
from edge.window import Window

log = logging.getLogger(__name__)

# Longer than any delay of a rising state.
SETTLING_S = 30
SETTLING_WINDOWS = 10

Result = TypeVar("Result")


@dataclass(frozen=True)
class Basis:
    """What recordings are compared with. With an empty baseline, only clear damage is found."""

    machine: Machine
    baseline: Baseline
    model: Model | None = None  # for its networks
    origin: str = ""  # of the baseline, in words
    refuses_starter: bool = False  # an agent's config says `model: none`
    rpm: float | None = None  # for recordings that give none
    answers: Memory = field(default_factory=Memory)  # what an agent's user has accepted
    healthy: Baseline | None = None  # the baseline from before that
    captures: Callable[[], list[Capture]] = list  # of the healthy machine, for plots

    @classmethod
    def of(cls, given: "Model | Basis") -> "Basis":
        return given if isinstance(given, Basis) else cls(given.machine, given.baseline, given)

    def monitor(self, kind: type[Monitor] = Monitor, *, is_history: bool = False) -> Monitor:
        """The monitor learns nothing, so the baseline stays as it is."""
        return kind(
            self.machine,
            self.model,
            self.baseline,
            memory=self.answers.model_copy(deep=True),
            first_day=self.healthy,
            is_history=is_history,
        )

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes if self.model else ()


def is_history(rows: Sequence[Row]) -> bool:
    return bool(rows) and all(row.time_ms is not None for row in rows)


def learn_baseline(
    machine: Machine, recordings: Iterable[Iterable[Window]], names: Sequence[str] = ()
) -> Baseline:
    """Takes recordings of the healthy machine, and skips what the agent would not learn."""
    monitor, damaged, cause = Monitor(machine), [], ""
    for recording, name in zip(recordings, chain(names, repeat("a recording")), strict=False):
        windows = iter(recording)
        first = list(islice(windows, 1))
        if peaks := monitor.learn_as_healthy(chain(first, windows)):
            damaged.append(f"{name}: it is labelled healthy, but shows {peaks}")
        elif first and not (monitor.baseline.bands or cause):
            cause = f" In {name}, {Monitor(machine).assess(first[0]).reason}."
    if damaged and not monitor.baseline.bands:
        raise InputError(f"{damaged[0]}. That is damage. Give a recording of a healthy bearing.")
    for each in damaged:
        log.warning("%s. That is damage, so the baseline leaves it out. Check the label.", each)
    if not monitor.baseline.bands:
        raise InputError(
            "no baseline can be learned. It needs a whole window in which the machine runs, the "
            f"`rpm` is known and the signals are valid, and no healthy recording has one.{cause}"
        )
    return monitor.baseline


def diagnose_rows(
    rows: Sequence[Row], basis: Basis, result_of: Callable[[Row, Outcome], Result]
) -> Iterator[tuple[int, Result]]:
    """Each row's index and result. Rows with a `time` come last, in the order of their times.

    An Outcome holds samples, so `result_of` takes what is needed from it in the worker.
    """

    def alone(index: int) -> Iterator[tuple[int, Result]]:
        windows = read_windows(rows[index], basis.machine, keep_short=True)
        yield index, result_of(rows[index], judge_recording(windows, basis))

    untimed = [index for index, row in enumerate(rows) if row.time_ms is None]
    yield from spread(alone, untimed, len(untimed))

    timed = [index for index, row in enumerate(rows) if row.time_ms is not None]
    timed.sort(key=lambda index: (rows[index].time_ms or 0) + 1000 * (rows[index].start_s or 0))
    monitor, last = basis.monitor(is_history=True), LastWindows()
    measured = _measured(rows, timed, monitor, keep_short=True)
    for index, own in groupby(measured, key=itemgetter(0)):
        moments = Moments(from_ms=rows[index].time_ms or 0)
        for _, window, measurement in own:
            assessment = monitor.judge(measurement)
            latest = moments.add(assessment, last.add(window, assessment))
        yield index, result_of(rows[index], moments.outcome(latest))


def judge_windows(rows: Sequence[Row], basis: Model | Basis) -> Iterator[tuple[Row, Assessment]]:
    """One unbroken run through all rows, as a replay with `baseline: model` publishes it."""
    monitor = Basis.of(basis).monitor(is_history=is_history(rows))
    for index, _, measurement in _measured(rows, range(len(rows)), monitor, keep_short=False):
        yield rows[index], monitor.judge(measurement)


def _measured(
    rows: Sequence[Row], order: Sequence[int], monitor: Monitor, *, keep_short: bool
) -> Iterator[tuple[int, Window, Measurement]]:
    """Rows that share an alarm state are assessed in order, but can be measured side by side."""

    def measure(index: int) -> Iterator[tuple[int, Window, Measurement]]:
        for window in read_windows(rows[index], monitor.machine, keep_short=keep_short):
            yield index, window, monitor.measure(window)

    # An `accept` can lapse on the way, and that changes the baseline that the model is given.
    return spread(measure, order, 1 if monitor.memory.accepted else len(order))


class _RepeatingMonitor(Monitor):
    """The same windows against a fixed baseline give the same evidence, so it is found once."""

    @cached_property
    def _found(self) -> dict[tuple[Measurement, ...], list[Finding]]:
        return {}

    def _detect(self, recent: list[Measurement], usual: Reference | None) -> list[Finding]:
        if self.baseline.accepted_for or self._first_day:  # then there are several references
            return super()._detect(recent, usual)
        if (key := tuple(recent)) not in self._found:
            if len(self._found) > SETTLING_S:  # so that a long recording takes no more memory
                self._found.clear()
            self._found[key] = super()._detect(recent, usual)
        return self._found[key]


def judge_recording(windows: Iterable[Window], basis: Model | Basis) -> Outcome:
    """The verdict that a fresh agent would settle on if the recording went on.

    A long recording gets its worst verdict, so that a healthy hour does not hide a minute of
    damage. The reason and the windows come from where the evidence is strongest.
    """
    monitor = Basis.of(basis).monitor(_RepeatingMonitor)
    verdict: Moment | None = None
    examples: dict[State, Moment] = {}
    unassessed: Counter[State] = Counter()
    count, last, moments = 0, LastWindows(), Moments()
    for window, measured, is_repeat in _repeated(windows, monitor):
        assessment = monitor.judge(measured)
        moment = moments.add(assessment, last.add(window, assessment))
        count += not is_repeat
        if not assessment.is_assessed:
            unassessed[assessment.state] += not is_repeat
            examples.setdefault(assessment.state, moment)
        elif verdict is None or _levels(moment) >= _levels(verdict):
            verdict = moment

    if verdict and (any(_levels(verdict)) or not unassessed.total()):
        return moments.outcome(verdict, with_cleared=True)
    commonest = examples[unassessed.most_common(1)[0][0]]
    if verdict is None:
        return commonest.outcome()
    if count - unassessed.total() <= unassessed[State.SENSOR_FAULT]:
        return examples.get(State.SENSOR_FAULT, commonest).outcome()
    remark = f"{unassessed.total()} of {count} windows were not assessed"
    return verdict.outcome().adding(f"{remark} ({commonest.assessment.reason})")


def _levels(moment: Moment) -> tuple[int, int]:
    return moment.assessment.worst.level or 0, moment.assessment.machine.level or 0


def _repeated(
    windows: Iterable[Window], monitor: Monitor
) -> Iterator[tuple[Window, Measurement, bool]]:
    """A short recording starts over until the state has had time to settle."""
    held: list[tuple[Window, Measurement]] = []
    seconds, count = 0.0, 0

    def has_settled() -> bool:
        return seconds >= SETTLING_S and count >= SETTLING_WINDOWS

    for window in windows:
        measured = monitor.measure(window)
        if not has_settled():
            held.append((window, measured))
        seconds, count = seconds + window.duration_s, count + 1
        yield window, measured, False
    for window, measured in cycle(held):
        if has_settled() or not any(each.point for _, each in held):
            return
        seconds, count = seconds + window.duration_s, count + 1
        yield window, measured, True
