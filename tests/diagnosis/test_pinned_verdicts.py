"""The verdicts on real rigs, so that a change of structure is seen to change none."""

import json
from pathlib import Path

import pytest

PINNED = json.loads(Path(__file__).with_name("pinned-verdicts.json").read_text())


def verdicts(spallwatch, folder, model):
    """For each row, and for the agent's run through all of them: state, part, level and index."""
    machine, baseline, rows = (folder / n for n in ("machine.yaml", "baseline.csv", "day-one.csv"))
    spallwatch("train", machine, baseline, "--baseline-only", "--out", model, check=True)
    found = {}
    for name, options in ("rows", []), ("windows", ["--windows"]):
        lines = spallwatch("diagnose", model, rows, "--json", *options, check=True).stdout
        found[name] = [
            "{state} {fault} {severity_level} {health_index}".format_map(json.loads(line))
            for line in lines.splitlines()
        ]
    return found


@pytest.mark.parametrize("rig", PINNED)
def test_verdicts_are_as_pinned(spallwatch, data, tmp_path, rig):
    assert verdicts(spallwatch, data / rig, tmp_path / "model.spall") == PINNED[rig]
