"""Real rigs, assessed as `train --baseline-only` and `diagnose` do, and their scores."""

import os
import re
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from edge.batch import Basis, diagnose_rows, learn_baseline
from edge.diagnosis.states import State
from edge.machine import Machine
from edge.messages.flatten import health_of
from edge.model.model_file import Model, load_model, save_model
from edge.model.starter import NO_MODEL, or_starter
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows
from edge.settings import load_settings

RIGS = ("cwru", "uestc", "hit", "adi", "vbl")
RAISED = (State.WARNING, State.ALARM)
HELD_OUT = (
    ("cwru", "load_hp"),
    ("uestc", "rpm"),
    ("hit", "rpm"),
    ("adi", "rpm"),
    ("adi", "load_lb"),
)


def machine_of(folder, rate_hz=None, **fields):
    machine = load_settings(folder / "machine.yaml", Machine)
    signals = [
        signal.model_dump() | {"sample_rate_hz": rate_hz or signal.sample_rate_hz}
        for signal in machine.signals
    ]
    return Machine.model_validate(machine.model_dump() | {"signals": signals} | fields)


def model_of(machine, healthy):
    """Through its file, which rounds the baseline."""
    baseline = learn_baseline(machine, (read_windows(row, machine) for row in healthy))
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder, "model"), Model(machine, baseline))
        return load_model(Path(folder, "model"))


def starter_for(machine):
    """As by default. With MODEL=none or MODEL=FILE, a benchmark runs with no model or that one."""
    given = os.environ.get("MODEL")
    if given == NO_MODEL:
        return None
    model = or_starter(None, machine)
    return load_model(Path(given), machine) if model and given else model


def basis_of(machine, healthy):
    return Basis(machine, model_of(machine, healthy).baseline, starter_for(machine))


def judge_rows(rows, basis):
    """Each row's index and its whole Outcome. `basis` may also be a model."""
    return diagnose_rows(rows, Basis.of(basis), lambda _, outcome: outcome)


def verdicts(machine, healthy, rows):
    outcomes = dict(judge_rows(rows, basis_of(machine, healthy)))
    return [health_of(outcomes[index].assessment, machine) for index in range(len(rows))]


def day_one(folder, **layout):
    """Each row of day-one.csv with its verdict, against a baseline of baseline.csv."""
    rows, healthy = (read_manifest(folder / name) for name in ("day-one.csv", "baseline.csv"))
    return list(zip(rows, verdicts(machine_of(folder, **layout), healthy, rows), strict=True))


def tally(judged):
    """For each score, the hits and the recordings."""
    hits, totals = Counter(), Counter()
    for row, health in judged:
        warns, is_named = health.state in RAISED, health.fault not in (None, "none", "unknown")
        is_rough = bool(health.machine_state_code)
        if other_fault := row.columns.get("other_fault"):
            scores = {"shaft": warns, "shaft named": is_named}
            scores["shaft alarm"] = health.state is State.ALARM
            if re.search("imbalance|ImL|[HL]IL", other_fault):  # as `vbl` and `adi` label it
                scores |= {"rough": is_rough, "imbalance": health.machine_fault == "imbalance"}
            elif other_fault == "misalignment":
                scores |= {"misaligned": is_rough, "misaligned bearing": warns}
        elif row.condition == "healthy":
            scores = {
                "false": warns,
                "healthy": health.state is State.HEALTHY,
                "healthy rough": is_rough,
            }
        else:
            scores = {
                "found": warns,
                "missed": health.state is State.HEALTHY,
                "damaged rough": is_rough,
            }
            if row.condition != "damaged":  # whose part is not stated
                scores["wrong"] = is_named and health.fault != row.condition
            if row.condition in ("outer_race", "inner_race"):
                scores["named"] = health.fault == row.condition
        hits.update(name for name, is_hit in scores.items() if is_hit)
        totals.update(scores.keys())
    return hits, totals


def held_out(folder, column):
    """Each healthy speed or load, assessed with a baseline of the others."""
    rows, machine = read_manifest(folder / "baseline.csv"), machine_of(folder)
    later = [
        row
        for row in read_manifest(folder / "day-one.csv")
        if row.condition == "healthy" and not row.columns.get("other_fault")
    ]
    return [
        health
        for value in sorted({row.columns[column] for row in rows})
        for health in verdicts(
            machine,
            [row for row in rows if row.columns[column] != value],
            [row for row in rows + later if row.columns[column] == value],
        )
    ]


def as_the_agent(folder):
    """Each row with `diagnose`'s verdict, and a fresh agent's messages on it, looped to 30 s."""
    machine, rows = machine_of(folder), read_manifest(folder / "day-one.csv")
    basis = basis_of(machine, read_manifest(folder / "baseline.csv"))
    for index, outcome in judge_rows(rows, basis):
        monitor = basis.monitor()
        windows = islice(cycle(read_windows(rows[index], machine)), round(30 / machine.window_s))
        healths = [health_of(monitor.assess(window), machine) for window in windows]
        yield rows[index], health_of(outcome.assessment, machine), healths


def which_end(folder, *, is_reversed=False):
    """How often the damaged bearing is named, how often another is, and of how many."""
    machine, step = machine_of(folder), -1 if is_reversed else 1
    machine = machine.model_copy(
        update={"bearing": machine.bearing[::step], "signals": machine.signals[::step]}
    )
    healthy, rows = (
        [replace(row, channels=row.channels[::step]) for row in read_manifest(folder / name)]
        for name in ("baseline.csv", "day-one.csv")
    )
    named = [health.bearing for health in verdicts(machine, healthy, rows)]
    right = sum(name == row.columns["end"] for name, row in zip(named, rows, strict=True))
    return right, len(rows) - named.count(None) - right, len(rows)


def run_to_failure(judged):
    snapshots = [(int(row.path.stem), health) for row, health in judged]
    first = min((n for n, health in snapshots if health.state in RAISED), default=10**6)
    after = [health for n, health in snapshots if n >= first and health.fault]
    alarm = next((row for row, health in judged if health.state is State.ALARM), None)
    return {
        "First warning": first,
        "Returns to healthy": sum(health.state is State.HEALTHY for health in after),
        "outer_race after it, %": round(
            100 * sum(health.fault == "outer_race" for health in after) / max(len(after), 1)
        ),
        "First alarm, hours before the end": alarm
        and round((judged[-1][0].time_ms - alarm.time_ms) / 3.6e6),
        "stopped at": next((n for n, health in snapshots if health.state is State.STOPPED), None),
    }
