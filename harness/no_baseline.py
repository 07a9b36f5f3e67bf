"""Real rigs, assessed as `diagnose machine.yaml` does."""

from edge.batch import Basis
from edge.diagnosis.baseline.baseline import Baseline
from edge.messages.flatten import health_of
from edge.recordings.manifest import read_manifest
from harness.rigs import judge_rows, machine_of


def with_no_baseline(folder):
    """Every row of the rig with its verdict."""
    machine = machine_of(folder)
    rows = [row for name in ("baseline.csv", "day-one.csv") for row in read_manifest(folder / name)]
    outcomes = judge_rows(rows, Basis(machine, Baseline.empty(machine)))
    return [(rows[index], health_of(each.assessment, machine)) for index, each in outcomes]
