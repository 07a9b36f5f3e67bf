"""Judging a manifest's rows: apart, as a history, or window by window as the agent would."""

from collections.abc import Iterable, Iterator, Sequence

from edge.diagnosis.assessment import Assessment
from edge.diagnosis.baseline import FULL_SPAN_S, Baseline
from edge.diagnosis.measurement import measure
from edge.diagnosis.monitor import Monitor
from edge.diagnosis.stretches import Outcome, judge_recording
from edge.errors import InputError
from edge.machine import Machine
from edge.model.model_file import Model
from edge.recordings.manifest import Row
from edge.recordings.windows import read_windows
from edge.window import Window


def is_history(rows: Sequence[Row]) -> bool:
    return bool(rows) and all(row.time_ms is not None for row in rows)


def judge_rows(rows: Sequence[Row], model: Model) -> Iterator[tuple[int, Outcome]]:
    """Each row's index and outcome. Those with a `time` come last, in its order."""
    timed = []
    for index, row in enumerate(rows):
        if row.time_ms is None:
            windows = read_windows(row, model.machine, keep_short=True)
            yield index, judge_recording(windows, Monitor(model.machine, model, model.baseline))
        else:
            timed.append((row.time_ms + 1000 * (row.start_s or 0), index))

    monitor = Monitor(model.machine, model, model.baseline, is_history=True)
    for _, index in sorted(timed):
        for window in read_windows(rows[index], model.machine, keep_short=True):
            assessment = monitor.assess(window)
        yield index, Outcome(assessment, window)


def judge_windows(rows: Sequence[Row], model: Model) -> Iterator[tuple[Row, Window, Assessment]]:
    """One unbroken run through all rows: what a replay with `baseline: model` publishes."""
    monitor = Monitor(model.machine, model, model.baseline, is_history=is_history(rows))
    for row in rows:
        for window in read_windows(row, model.machine):
            yield row, window, monitor.assess(window)


def learn_baseline(machine: Machine, recordings: Iterable[Iterable[Window]]) -> Baseline:
    """From recordings of the healthy machine. Flawed and stopped windows are passed over."""
    baseline = Baseline.empty(machine)
    last_ms = None
    for window in (window for windows in recordings for window in windows):
        measured = measure(window, machine)
        if not measured.point or measured.flaw.reason or any(s.is_idle for s in measured.signals):
            continue
        # Rows with a `time` span the hours between them. The others count from 0.
        gap_s = 0 if last_ms is None else (window.start_ms - last_ms) / 1000
        is_history = last_ms is not None and last_ms > 1000 * FULL_SPAN_S and gap_s > 0
        last_ms = window.start_ms
        baseline.learn(measured, gap_s if is_history else window.duration_s)
    if not baseline.bands:
        raise InputError(
            "no baseline can be learned: no healthy recording has a whole window of the running "
            "machine with an `rpm` and sound signals. Add such a recording to the manifest."
        )
    return baseline
