"""The tables in docs/day-one.md: judging machines that have no recordings of faults.

python -m benchmarks.day_one [rigs] [ims] [simulated] [models]
"""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path

from benchmarks import day_one_simulated as days
from benchmarks.tables import data_folder, print_table, run_parts
from edge.batch import judge_rows, learn_baseline
from edge.diagnosis.evidence import DEFAULT_MARGINS, Margins
from edge.diagnosis.states import State
from edge.machine import Machine
from edge.model.model_file import Model, load_model, save_model
from edge.publish.health import Health
from edge.recordings.manifest import Row, read_manifest
from edge.recordings.windows import read_windows
from edge.settings import load_settings
from trainer.simulator import Rig

RIGS = ("cwru", "uestc", "hit", "adi")
DAMAGED = (State.WARNING, State.ALARM)
HELD_OUT = (
    ("cwru", "load_hp"),
    ("uestc", "rpm"),
    ("hit", "rpm"),
    ("adi", "rpm"),
    ("adi", "load_lb"),
)
SCORES = {
    "found": "Damaged found",
    "named": "Race faults named rightly",
    "wrong": "Wrong part named",
    "false": "False alarms",
    "shaft": "Faulty shaft: warned",
    "shaft named": "Faulty shaft: part named",
}


def scaled_margins(factor: float) -> Margins:
    return Margins(*(factor * margin for margin in astuple(DEFAULT_MARGINS)))


VARIANTS = {
    "Default": {},
    "3 kHz": {"rate_hz": 3000},
    "0.1 s windows": {"window_s": 0.1},
    "All margins 10 % narrower": {"margins": scaled_margins(0.9)},
    "All margins 10 % wider": {"margins": scaled_margins(1.1)},
}


def machine_of(folder: Path, rate_hz: float | None = None, window_s: float = 1) -> Machine:
    machine = load_settings(folder / "machine.yaml", Machine)
    signals = tuple(
        signal.model_copy(update={"sample_rate_hz": rate_hz or signal.sample_rate_hz})
        for signal in machine.signals
    )
    return machine.model_copy(update={"signals": signals, "window_s": window_s})


def verdicts(
    machine: Machine,
    healthy: Sequence[Row],
    rows: Sequence[Row],
    margins: Margins = DEFAULT_MARGINS,
) -> list[Health]:
    """What `train --baseline-only` and `diagnose` do, with the model through its file."""
    baseline = learn_baseline(machine, (read_windows(row, machine) for row in healthy))
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder, "model"), Model(machine, baseline))
        model = load_model(Path(folder, "model"))
    healths = {index: outcome.health for index, outcome in judge_rows(rows, model, margins)}
    return [healths[index] for index in range(len(rows))]


def day_one(
    folder: Path, margins: Margins = DEFAULT_MARGINS, **layout: float
) -> list[tuple[Row, Health]]:
    rows = read_manifest(folder / "day-one.csv")
    healthy = read_manifest(folder / "baseline.csv")
    return list(
        zip(rows, verdicts(machine_of(folder, **layout), healthy, rows, margins), strict=True)
    )


def tally(judged: Iterable[tuple[Row, Health]]) -> tuple[Counter[str], Counter[str]]:
    """For each of SCORES, the hits and the recordings."""
    hits: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for row, health in judged:
        warns, is_named = health.state in DAMAGED, health.fault not in (None, "none", "unknown")
        if row.columns.get("other_fault"):
            scores = {"shaft": warns, "shaft named": is_named}
        elif row.condition == "healthy":
            scores = {"false": health.state is not State.HEALTHY}
        else:
            scores = {"found": warns, "wrong": is_named and health.fault != row.condition}
            if row.condition in ("outer_race", "inner_race"):
                scores["named"] = health.fault == row.condition
        hits.update(name for name, is_hit in scores.items() if is_hit)
        totals.update(scores.keys())
    return hits, totals


def held_out(folder: Path, column: str) -> list[Health]:
    """Each healthy speed or load, judged by a baseline of the others."""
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


def run_to_failure(judged: Sequence[tuple[Row, Health]]) -> dict[str, float | None]:
    snapshots = [(int(row.path.stem), health) for row, health in judged]
    first = min((n for n, health in snapshots if health.state in DAMAGED), default=10**6)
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


def score_cells(judged: Iterable[tuple[Row, Health]]) -> list[str | None]:
    hits, totals = tally(judged)
    return [f"{hits[name]} of {totals[name]}" if totals[name] else None for name in SCORES]


def rigs() -> None:
    runs = {
        name: {rig: day_one(data_folder() / rig, **variant) for rig in RIGS}
        for name, variant in VARIANTS.items()
    }
    print_table(
        ["Settings", *SCORES.values()],
        ([name, *score_cells(p for rig in RIGS for p in run[rig])] for name, run in runs.items()),
    )
    print_table(
        ["Rig", *SCORES.values()], ([rig, *score_cells(runs["Default"][rig])] for rig in RIGS)
    )
    rows = []
    for rig, column in HELD_OUT:
        healths = held_out(data_folder() / rig, column)
        alarms = sum(health.state is not State.HEALTHY for health in healths)
        rows.append([rig, f"`{column}`", f"{alarms} of {len(healths)}"])
    print_table(["Rig", "Held out", "False alarms"], rows)


def ims() -> None:
    runs = {
        name: run_to_failure(day_one(data_folder() / "ims", **v)) for name, v in VARIANTS.items()
    }
    print_table(
        ["Settings", *runs["Default"]], ([name, *run.values()] for name, run in runs.items())
    )


def count(healths: Sequence[Health], *states: State) -> str:
    judged = [health for health in healths if health.fault]
    return f"{sum(health.state in states for health in judged)} of {len(judged)}"


def simulated() -> None:
    rows = []
    for number, setup in enumerate(days.SETUPS):

        def motor(setup: days.Setup = setup, number: int = number) -> days.Motor:
            return days.Motor(setup, Rig(specimen=100 + number, motor=number))

        upsets = [
            [health for amount in (1, 2.5) for health in upset(motor(), amount)]
            for upset in (days.cavitation, days.regreasing)
        ]
        damage = [
            health
            for wear in ("roughness", "pitting")
            for health in days.damage_then_new_speeds(motor(), **{wear: 1})
        ]
        rows.append(
            [
                setup.name,
                count(days.healthy_day(motor()), *DAMAGED),
                *(
                    f"{count(h, State.ALARM)} ({count(h, State.WARNING).split()[0]})"
                    for h in upsets
                ),
                count(damage, State.HEALTHY),
            ]
        )
    headings = ["Healthy day: warnings", "Cavitation: alarms (warnings)"]
    headings += ["Regreasing: alarms (warnings)", "Damage without lines, then new speeds: healthy"]
    print_table(["Setup", *headings], rows)


def models() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for command in ("simulate .", "train machine.yaml all.csv --out model.spall"):
            arguments = [sys.executable, "-m", "edge", *command.split()]
            subprocess.run(arguments, cwd=folder, check=True, stdout=sys.stderr)
        model = load_model(Path(folder, "model.spall"))
    setup = days.Setup("", model.machine, days.FROM_CURRENT)
    rows = []
    for number, level in enumerate((1 / 3, 1, 3)):
        for part in ("outer_race", "inner_race"):
            rig = Rig(specimen=200 + number, motor=number, level=level)
            healthy, damaged = days.healthy_then_damaged(days.Motor(setup, rig, model=model), part)
            verdict = f"{damaged[-1].state.label}, {damaged[-1].fault}"
            rows.append([f"{level:.2g}", count(healthy, *DAMAGED), part, verdict])
    print_table(["Healthy level", "False warnings", "Then a 2 mm hole in", "Verdict"], rows)


if __name__ == "__main__":
    run_parts(rigs, ims, simulated, models)
