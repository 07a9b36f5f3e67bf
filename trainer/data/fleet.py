"""Several machines' recordings as examples: one for each sensor, against its own baseline."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from edge.batch import learn_baseline
from edge.diagnosis.baseline.baseline import Baseline
from edge.errors import InputError
from edge.machine import Machine
from edge.model.feature_space import FleetSpace
from edge.model.fleet_features import judged_bearings
from edge.recordings.cells import is_empty
from edge.recordings.channels import overlapping
from edge.recordings.manifest import Row
from edge.recordings.windows import read_windows
from edge.terminal import counted
from trainer.config import TrainingSettings
from trainer.data.examples import HEALTHY, Examples, extract_all
from trainer.data.extraction import Task, with_speed

log = logging.getLogger(__name__)

YES, NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


def load_fleet(
    rows: Sequence[Row], machines: Mapping[str, Machine], settings: TrainingSettings
) -> Examples:
    """No window of a baseline is an example, as it would be judged against itself."""
    if any(row.severity is not None for row in rows):
        log.info("A fleet model gives no grade, so `severity` is not used.")
    space, tasks = FleetSpace(settings.fleet_domains), []
    for name, machine in machines.items():
        own = [replace(row, severity=None) for row in rows if row.columns["machine"] == name]
        try:
            space.check_fits(machine, machine)
        except InputError as error:
            raise InputError(f"{own[0].place}: {error}") from error
        usual, others = _set_baseline_aside(own, name, machine)
        for row, other in overlapping(others, usual, machine):
            raise InputError(
                f"{row.place}: its part of {row.file} overlaps the baseline's, at "
                f"{other.place}. Part them with `start_s` and `end_s`, or remove one row."
            )
        try:
            baseline = baseline_of(usual, machine)
        except InputError as error:
            raise InputError(f"machine {name}: {error}") from error
        tasks += [Task(row, machine, baseline, _bearings_of(row, machine)) for row in others]
    if not any(task.row.condition == HEALTHY for task in tasks):
        raise InputError(
            f"{rows[0].place}: the baselines take every healthy window, and none is left to "
            "train on. Add healthy rows that are not marked as `baseline`."
        )
    return extract_all(tasks, space, settings)


def baseline_of(rows: Sequence[Row], machine: Machine, *, keep_short: bool = False) -> Baseline:
    recordings = counted(len(rows), "healthy recording")
    log.info("Learning the baseline of %s from %s", machine.name, recordings)
    windows = (with_speed(row, read_windows(row, machine, keep_short=keep_short)) for row in rows)
    return learn_baseline(machine, windows, [row.label for row in rows])


def _set_baseline_aside(
    rows: Sequence[Row], name: str, machine: Machine
) -> tuple[list[Row], list[Row]]:
    """The rows that are marked, or else the first half of each healthy one; then the rest."""
    if marked := [row for row in rows if _is_marked(row)]:
        return marked, [row for row in rows if not _is_marked(row)]
    usual, others, short = [], [row for row in rows if row.condition != HEALTHY], []
    for row in rows:
        if row.condition == HEALTHY:
            starts_ms = [each.start_ms - (row.time_ms or 0) for each in read_windows(row, machine)]
            if len(starts_ms) < 2:
                short.append(row)
                continue
            middle_s = starts_ms[(len(starts_ms) + 1) // 2] / 1000
            usual.append(replace(row, end_s=middle_s))
            others.append(replace(row, start_s=middle_s))
    if not usual and not short:
        raise InputError(
            f"{rows[0].place}: machine {name} has no `healthy` row. Each machine is judged "
            "against its own baseline: add recordings of it when sound, or remove its rows."
        )
    return usual + short[::2], others + short[1::2]


def _is_marked(row: Row) -> bool:
    cell = row.columns.get("baseline", "").casefold()
    if cell not in (*YES, *NO) and not is_empty(cell):
        raise InputError(f"{row.place}: `baseline` is {cell!r}. Write yes, or leave it empty.")
    if cell in YES and row.condition != HEALTHY:
        raise InputError(
            f"{row.place}: it is marked as `baseline`, but its condition is {row.condition}. "
            "Only a healthy row can be one: correct either cell."
        )
    return cell in YES


def _bearings_of(row: Row, machine: Machine) -> tuple[str, ...]:
    """Those that the row's label speaks of."""
    names = tuple(each.name for each in judged_bearings(machine))
    if row.condition == HEALTHY or len(machine.bearing) == 1:
        return names
    cell = row.columns.get("component", "")
    if named := [name for name in names if name.casefold() == cell.casefold()]:
        return (named[0],)
    raise InputError(
        f"{row.place}: machine {machine.name} has several bearings. In a `component` column, "
        f"name the damaged one, of those whose orders are known: {', '.join(names)}."
    )
