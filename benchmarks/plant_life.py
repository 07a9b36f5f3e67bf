"""The tables in docs/plant-life.md: real recordings under what a plant does, and false alarms.

python -m benchmarks.plant_life [cases] [simulated] [real]
"""

import sys

from benchmarks.tables import data_folder, print_table, run_parts
from edge.diagnosis.states import State
from harness import days
from harness.plant import Agent, life
from harness.plant_cases import CASES, count
from harness.rigs import RAISED
from trainer.simulator import Rig

IMS_SOUND_UNTIL = 520


def cases():
    """Every variation's own result goes to stderr."""

    def cells(title, case, variations):
        results = [case(data_folder(), *each) for each in variations]
        for variation, (is_right, text) in zip(variations, results, strict=True):
            print("right" if is_right else "WRONG", title, variation, text, file=sys.stderr)
        return [title, results[0][1], f"{sum(each for each, _ in results)} of {len(results)}"]

    rows = (cells(title, *each) for title, each in CASES.items())
    print_table(["Case", "First variation", "Right"], rows)


def simulated():
    def cells(number, setup):
        motor = days.Motor(setup, Rig(specimen=100 + number, motor=number), every_s=600)
        judged = [health for health in days.month(motor, seed=number) if health.fault]
        raised = sum(bool(each.bearing_state_code or each.machine_state_code) for each in judged)
        unsure = count(judged, State.UNSURE) / len(judged)
        return [setup.name, len(judged), raised, f"{unsure:.1%}", len(motor.monitor.baseline.bands)]

    titles = ["Setup", "Windows judged", "Bearing or machine raised", "`unsure`", "Bands learned"]
    print_table(titles, (cells(*each) for each in enumerate(days.SETUPS[:3])))


def real():
    """The sound part of a FEMTO life is taken to be its first quarter."""

    def cells(folder):
        last = max(number for number, _ in life(folder))
        windows = life(folder, 0, IMS_SOUND_UNTIL if folder.name == "ims" else last // 4)
        healths = Agent(folder).live(windows)
        judged = [window for number, window in windows if healths[number].fault]
        hours = (judged[-1].start_ms - judged[0].start_ms) / 3.6e6 if judged else 0
        seconds = sum(window.duration_s for window in judged)
        states = count(healths, *RAISED), count(healths, State.UNSURE)
        return [folder.name, len(judged), f"{hours:.1f}", f"{seconds:.1f}", *states]

    folders = [data_folder() / "ims", *sorted(data_folder().glob("femto-*"))]
    titles = ["Life", "Windows judged", "Hours spanned", "Seconds of signal", "Raised", "`unsure`"]
    print_table(titles, map(cells, folders))


if __name__ == "__main__":
    run_parts(cases, simulated, real)
