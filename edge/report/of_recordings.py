"""A report's contents, from the recordings that `diagnose` judges."""

from collections.abc import Sequence

from edge.batch import Basis, Outcome
from edge.recordings.manifest import Row
from edge.report.page import Contents, Detail, Verdict
from edge.storage.history.capture import (
    Capture,
    for_waterfall,
    is_like_the_baseline,
    nearest_to,
    take_capture,
)
from edge.storage.history.levels import levels_of
from edge.storage.history.status import Changes, Status, status_of

MOST_BYTES = 50e6
MOST_DETAILS = 200
DETAILS_OPEN = 3


def capture_of(
    outcome: Outcome, basis: Basis, baselines: Sequence[Capture] = (), status: Status | None = None
) -> Capture:
    assessment, machine = outcome.assessment, basis.machine
    baseline = nearest_to(assessment.measurement.point, baselines)
    status = status or status_of(assessment, machine)
    return take_capture(assessment, outcome.windows, machine, status, baseline)


class Recordings:
    """Of a history it plots the last row, and the first at each new level of a component."""

    def __init__(self, basis: Basis) -> None:
        self._basis, self._baselines = basis, basis.captures()
        against = f"against the baseline {basis.origin}" if basis.origin else "with no baseline"
        self._contents = Contents(basis.machine, f"Judged by Spallwatch {against}.", MOST_BYTES)
        self._changes = Changes()
        self._levels_shown: set[tuple[str, int]] = set()
        self._plotted: list[tuple[Verdict, Capture]] = []
        self._last_judged: tuple[Verdict, Capture] | None = None

    def add(self, row: Row, outcome: Outcome) -> None:
        """Rows with a time come in its order."""
        contents, assessment = self._contents, outcome.assessment
        status = status_of(assessment, contents.machine)
        verdict = Verdict(row.file, status, is_dated=row.time_ms is not None)
        contents.verdicts.append(verdict)
        if not verdict.is_dated:
            self._plotted.append(
                (verdict, capture_of(outcome, self._basis, self._baselines, status))
            )
            if len(self._plotted) > MOST_DETAILS:
                self._plotted.remove(min(reversed(self._plotted), key=lambda e: e[0].status.level))
            return
        contents.events += self._changes.events(status)
        if not assessment.is_judged:
            return
        capture = capture_of(outcome, self._basis, self._baselines, status)
        contents.levels.append(levels_of(assessment, status))
        contents.spectra.append(for_waterfall(capture))
        if capture.baseline_ms is None and is_like_the_baseline(assessment):
            self._baselines.append(capture)
        self._last_judged = verdict, capture
        if raised := {(c.name, c.level) for c in status.components if c.level} - self._levels_shown:
            self._levels_shown |= raised
            self._plotted.append(self._last_judged)

    def contents(self) -> Contents:
        contents, last = self._contents, self._last_judged
        plotted = [each for each in self._plotted if each is not last]
        plotted.sort(key=lambda each: -each[0].status.level)
        for number, (verdict, capture) in enumerate([last, *plotted] if last else plotted):
            is_open = number == 0 or (number < DETAILS_OPEN and not last)
            verdict.detail = Detail(verdict.file, capture, verdict.is_dated, is_open)
            contents.details.append(verdict.detail)
        verdicts = contents.verdicts
        if len(verdicts) == 1 or all(each.is_dated for each in verdicts):
            contents.present, contents.is_dated = verdicts[-1].status, verdicts[-1].is_dated
        if len(verdicts) == 1:
            contents.events = []
        return contents
