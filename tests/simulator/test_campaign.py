import subprocess
import sys
from collections import Counter, defaultdict
from itertools import permutations

import numpy as np
import pytest

from edge.errors import InputError
from edge.machine import Machine
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows
from edge.settings import load_settings
from trainer.simulator import Technology, campaign, papers_machine, simulate


@pytest.fixture(scope="module", params=Technology)
def windows(request):
    """A window of each recording, with enough bearings to show each class's range."""
    runs = campaign.plan(request.param, bearings=12, seed=0)
    return [(run, simulate(papers_machine(), run.rig, run.operation)) for run in runs]


@pytest.mark.parametrize("supply_hz", campaign.SUPPLIES_HZ)
def test_rms_gives_neither_class_nor_grade_even_at_one_speed(windows, supply_hz):
    by_class, by_grade = defaultdict(list), defaultdict(list)
    for run, window in windows:
        if run.operation.supply_hz == supply_hz:
            level = window.traces["vib_x"].samples.std()
            part = run.rig.defects[0].part if run.rig.defects else "healthy"
            by_class[part].append(level)
            if part == "outer_race":
                by_grade[run.rig.defects[0].size_mm].append(level)
    assert max(by_class["healthy"]) > 1.2 * min(by_class["healthy"])
    for one, other in permutations(by_class, 2):
        assert max(by_class[one]) > min(by_class[other]), (one, other)
    for size_mm in range(1, 5):
        assert max(by_grade[size_mm]) > min(by_grade[size_mm + 1])


def test_the_set_leaves_headroom_in_the_adc(windows):
    for _, window in windows:
        for name, volts_per_unit in (("vib_x", 0.2), ("vib_y", 0.2), ("current", 0.03)):
            assert np.abs(window.traces[name].samples).max() * volts_per_unit < 1.65 / 2


def test_no_bearing_is_in_two_sets():
    runs = [
        run
        for technology in Technology
        for seed in (0, 1)
        for run in campaign.plan(technology, 3, seed)
    ]
    assert len({run.bearing for run in runs}) == len({run.rig.specimen for run in runs}) == 6 * 27


def test_the_command_writes_a_set_that_reads_back(spallwatch, tmp_path):
    folder = tmp_path / "new/rig"
    done = spallwatch("simulate", folder, "--technology", "hybrid", "--seconds", 2)
    assert done.returncode == 0, done.stderr
    assert "108 simulated recordings" in done.stdout
    assert {path.name for path in folder.iterdir()} == {"all.csv", "machine.yaml", "recordings"}

    machine = load_settings(folder / "machine.yaml", Machine)
    assert machine == papers_machine()
    rows = read_manifest(folder / "all.csv")
    bearings = {row.bearing: (row.condition, row.severity) for row in rows}
    assert Counter(bearings.values()) == {
        ("healthy", None): 6,
        ("inner_race", 2): 3,
        ("ball", 2): 3,
    } | {("outer_race", size_mm): 3 for size_mm in range(1, 6)}
    assert Counter(row.columns["supply_hz"] for row in rows) == dict.fromkeys(
        ["5", "15", "50", "60"], 27
    )
    for row in rows:
        assert row.columns["technology"] == "hybrid"
        assert 0.9 < row.rpm / 60 / float(row.columns["supply_hz"]) < 1
        assert len(list(read_windows(row, machine))) == 2


@pytest.mark.parametrize("name", ["machine.yaml", "all.csv", "recordings"])
def test_a_users_file_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}: already exists"):
        campaign.write_campaign(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_interrupted_run_leaves_nothing(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(campaign, "append_rows", interrupt)
    with pytest.raises(KeyboardInterrupt):
        campaign.write_campaign(tmp_path, bearings=1, seconds=1)
    assert not list(tmp_path.iterdir())


def test_it_loads_no_heavy_library():
    code = "import sys, spallwatch.cli.simulate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "trainer.simulator" in loaded
    assert not {"tensorflow", "sklearn", "scipy.signal"} & set(loaded)
