"""Several machines' recordings as examples: one for each sensor, against its own baseline."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from edge.batch import learn_baseline
from edge.diagnosis.baseline.baseline import Baseline
from edge.errors import InputError
from edge.machine import Machine
from edge.model.fleet_features import fleet_blocks, judged_bearings
from edge.model.model_file import require_fleet_member
from edge.recordings.channels import overlapping
from edge.recordings.manifest import Row
from edge.recordings.manifest.cells import is_empty
from edge.recordings.windows import read_windows
from edge.terminal import counted
from trainer.config import TrainingSettings
from trainer.data.examples import HEALTHY, Examples, extract_all
from trainer.data.extraction import FleetRow, with_speed

log = logging.getLogger(__name__)

YES, NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


def load_fleet(
    rows: Sequence[Row], machines: Mapping[str, Machine], settings: TrainingSettings
) -> Examples:
    """No window of a baseline is an example, as it would be judged against itself."""
    if any(row.severity is not None for row in rows):
        log.info("A fleet model gives no grade, so `severity` is not used.")
    kept: list[Row] = []
    fleet_rows: list[FleetRow] = []
    baselines = {}
    for name, machine in machines.items():
        own = [replace(row, severity=None) for row in rows if row.columns["machine"] == name]
        try:
            require_fleet_member(machine)
        except InputError as error:
            raise InputError(f"{own[0].place}: {error}") from error
        usual, others = _set_baseline_aside(own, name, machine)
        for row, other in overlapping(others, usual, machine):
            raise InputError(
                f"{row.place}: its part of {row.file} overlaps the baseline's, at "
                f"{other.place}. Part them with `start_s` and `end_s`, or remove one row."
            )
        baselines[name] = _learn(usual, name, machine)
        kept += others
        fleet_rows += [FleetRow(baselines[name], _bearings_of(row, machine)) for row in others]
    if not any(row.condition == HEALTHY for row in kept):
        raise InputError(
            f"{rows[0].place}: the baselines take every healthy window, and none is left to "
            "train on. Add healthy rows that are not marked as `baseline`."
        )
    on = [machines[row.columns["machine"]] for row in kept]
    examples = extract_all(kept, on, fleet_blocks(settings.fleet_domains), settings, fleet_rows)
    return replace(examples, baselines=baselines)


def _learn(rows: Sequence[Row], name: str, machine: Machine) -> Baseline:
    log.info("Learning the baseline of %s from %s", name, counted(len(rows), "healthy recording"))
    recordings = [with_speed(row, read_windows(row, machine)) for row in rows]
    try:
        return learn_baseline(machine, recordings, [row.label for row in rows])
    except InputError as error:
        raise InputError(f"machine {name}: {error}") from error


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
