"""Judging a manifest's rows: apart, as a history, or window by window as the agent would."""

from collections.abc import Iterator, Sequence

from edge.diagnosis.evidence import DEFAULT_MARGINS, Margins
from edge.diagnosis.monitor import Monitor
from edge.diagnosis.recording import Outcome, judge_recording
from edge.model.model_file import Model
from edge.publish.health import Health
from edge.recordings.manifest import Row
from edge.recordings.windows import read_windows
from edge.window import Window


def is_history(rows: Sequence[Row]) -> bool:
    return bool(rows) and all(row.time_ms is not None for row in rows)


def judge_rows(
    rows: Sequence[Row], model: Model, margins: Margins = DEFAULT_MARGINS
) -> Iterator[tuple[int, Outcome]]:
    """Each row's index and outcome. Those with a `time` come last, in its order."""
    timed = []
    for index, row in enumerate(rows):
        if row.time_ms is None:
            windows = read_windows(row, model.machine, keep_short=True)
            yield index, judge_recording(windows, model, margins)
        else:
            timed.append((row.time_ms + 1000 * (row.start_s or 0), index))

    monitor = Monitor(model.machine, model, model.baseline, is_history=True, margins=margins)
    for _, index in sorted(timed):
        for window in read_windows(rows[index], model.machine, keep_short=True):
            health = monitor.assess(window)
        yield index, Outcome(health, window, monitor.findings if health.fault else None)


def judge_windows(rows: Sequence[Row], model: Model) -> Iterator[tuple[Row, Window, Health]]:
    """One unbroken run through all rows: what a replay with `baseline: model` publishes."""
    monitor = Monitor(model.machine, model, model.baseline, is_history=is_history(rows))
    for row in rows:
        for window in read_windows(row, model.machine):
            yield row, window, monitor.assess(window)
