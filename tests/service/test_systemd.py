"""The unit, by systemd's own tools."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SYSTEMD = Path(__file__).parents[2] / "systemd"
UNIT = SYSTEMD / "spallwatch.service"

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(("key", "passes"), [("WatchdogSec", True), ("WatchdogSek", False)])
def test_the_unit_verifies_and_a_misspelt_one_would_not(tmp_path, key, passes):
    text = UNIT.read_text().replace("/opt/spallwatch/current/bin/spallwatch", sys.executable)
    (tmp_path / UNIT.name).write_text(text.replace("WatchdogSec", key))
    done = analyze("verify", "--recursive-errors=no", tmp_path / UNIT.name)
    assert (done.returncode == 0) == passes, done.stderr


def test_the_units_exposure_is_at_most_2_5():
    done = analyze("security", "--offline=true", "--threshold=25", UNIT)
    assert done.returncode == 0, done.stdout
    assert float(re.search(r"spallwatch.service: ([\d.]+)", done.stdout)[1]) <= 2.5
