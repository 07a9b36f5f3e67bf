"""The tables in docs/day-one.md: judging machines that have no recordings of faults.

python -m benchmarks.day_one [rigs] [ims] [simulated] [models]
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.tables import data_folder, print_table, run_parts
from edge.diagnosis.states import State
from edge.model.model_file import load_model
from edge.publish.health import Health
from edge.recordings.manifest import Row
from tests.diagnosis import days
from tests.diagnosis.rigs import HELD_OUT, RAISED, RIGS, day_one, held_out, run_to_failure, tally
from trainer.simulator import Rig

SCORES = {
    "found": "Damaged found",
    "named": "Race faults named rightly",
    "wrong": "Wrong part named",
    "false": "False alarms",
    "shaft": "Faulty shaft: warned",
    "shaft named": "Faulty shaft: part named",
}


VARIANTS = {
    "Default": {},
    "3 kHz": {"rate_hz": 3000},
    "0.1 s windows": {"window_s": 0.1},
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
                count(days.healthy_day(motor()), *RAISED),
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
            rows.append([f"{level:.2g}", count(healthy, *RAISED), part, verdict])
    print_table(["Healthy level", "False warnings", "Then a 2 mm hole in", "Verdict"], rows)


if __name__ == "__main__":
    run_parts(rigs, ims, simulated, models)
