"""A shorted winding gives the current peaks that are no bearing's."""

from dataclasses import replace

from edge.recordings.manifest import read_manifest
from harness.rigs import judge_rows, machine_of, model_of

MONTH_MS = 30 * 86_400_000


def test_only_the_machine_warns_of_a_short_in_a_monthly_round(data):
    folder = data / "stator-shorts"
    model = model_of(machine_of(folder), read_manifest(folder / "baseline.csv"))
    rows = read_manifest(folder / "day-one.csv")
    healthy, shorted = ([r for r in rows if r.columns["shorted_percent"] == p] for p in ("", "40"))
    dated = [replace(row, time_ms=n * MONTH_MS) for n, row in enumerate([*healthy, *shorted])]
    found = [outcome.assessment for _, outcome in judge_rows(dated, model)]
    assert [bool(each.machine.level) for each in found] == [False] * 2 + [True] * 15
    assert [each.worst.level for each in found] == [0] * 17
