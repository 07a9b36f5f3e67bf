import sys

import pytest

from edge.machine import Machine
from harness import rig
from spallwatch import cli
from trainer.config import TrainingSettings
from trainer.simulator import Defect, Operation, Rig, simulate

# A user's class name that means something to HTML, to matplotlib and to a zip.
ODD_NAME = "<script>$\\frac$/../é&"
MACHINE = Machine(
    name="<b>bench</b>",
    bearing={"model": "6203"},
    window_s=0.25,
    signals=[{"name": "vibration", "kind": "vibration", "unit": "g", "sample_rate_hz": 3000}],
)
QUICK = TrainingSettings.model_validate(rig.QUICK_TRAINING)
LABELS = [("healthy", None), ("outer_race", 1), ("outer_race", 5), (ODD_NAME, 3)]


def stretch(condition, size_mm, specimen, seconds=3, machine=MACHINE):
    part = "inner_race" if condition == ODD_NAME else condition
    bearing = Rig(specimen, defects=(Defect(part, size_mm),) if size_mm else ())
    return simulate(machine, bearing, Operation(50), seconds=seconds, seed=size_mm or 0)


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    """machine.yaml, quick.yaml and all.csv: two simulated bearings for each of LABELS."""
    folder = tmp_path_factory.mktemp("bench")
    rig.write_machine(folder, MACHINE)
    rig.write_yaml(folder / "quick.yaml", rig.QUICK_TRAINING)
    for specimen, (condition, size_mm) in enumerate(LABELS * 2):
        rig.add_recording(
            folder / "all.csv",
            MACHINE,
            stretch(condition, size_mm, specimen),
            condition=condition,
            severity=size_mm,
            bearing=f"B{specimen}",
            day=specimen // len(LABELS),
        )
    return folder


@pytest.fixture
def inside(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, where TensorFlow is loaded, and gives what it prints."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["spallwatch", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = capsys.readouterr()
        assert ended.value.code == 0, printed.err
        return printed.out

    monkeypatch.chdir(tmp_path)
    return run
