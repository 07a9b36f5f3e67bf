"""The unit, by systemd's own tools, and the install script, on a scratch tree."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from edge.commissioning.boot import check_boot
from tests.acquisition.pi_tree import pi

SYSTEMD = Path(__file__).parents[2] / "systemd"
UNIT = SYSTEMD / "spallwatch.service"
CONFIG_TXT = "#dtparam=spi=on\ndtparam=audio=on\n[cm4]\notg_mode=1"
CMDLINE = "console=tty1 spidev.bufsiz=8192 rootwait\n"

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


def snapshot(root):
    return {path: path.lstat().st_mtime_ns for path in root.rglob("*") if path.is_file()}


def test_the_install_script_asks_first_and_changes_nothing_twice(tmp_path):
    root = pi(tmp_path / "root", "4 Model B", CONFIG_TXT, CMDLINE, 65_536)
    boot, home = root / "boot/firmware", root / "opt/spallwatch"

    def install(*arguments, answer=""):
        # The new environment borrows this one's libraries, so that nothing is downloaded.
        offline = {"PIP_NO_DEPS": "1", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
        environment = (
            os.environ
            | offline
            | {
                "PIP_IGNORE_INSTALLED": "1",
                "PYTHONPATH": sysconfig.get_path("purelib"),
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                "SUDO_USER": "root",
            }
        )
        command = [SYSTEMD / "install.sh", "--root", root, *arguments]
        done = subprocess.run(
            command, input=answer, capture_output=True, text=True, env=environment
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    shown = install(answer="n\n")
    assert "+core_freq_min=500" in shown
    assert "+console=tty1 rootwait spidev.bufsiz=65536" in shown
    assert (boot / "config.txt").read_text() == CONFIG_TXT
    assert (boot / "cmdline.txt").read_text() == CMDLINE
    assert not check_boot(65_000, root).passed
    assert list(home.glob("current/lib/*/site-packages/edge/features/_sift*.so"))
    assert (root / "etc/systemd/system" / UNIT.name).read_text() == UNIT.read_text()
    assert re.search(r"^spi:.*:spallwatch$", (root / "etc/group").read_text(), re.M)

    (root / "etc/spallwatch/config.yaml").write_text("id: mine")
    install(answer="y\n")
    assert check_boot(65_000, root).passed
    assert (boot / "config.txt").read_text().startswith(f"{CONFIG_TXT}\n#")
    assert (boot / "cmdline.txt").read_text() == "console=tty1 rootwait spidev.bufsiz=65536\n"
    assert (boot / "cmdline.txt.before-spallwatch").read_text() == CMDLINE
    assert (root / "etc/spallwatch/config.yaml").read_text() == "id: mine"

    before = snapshot(root)
    assert "boot" not in install("--yes")
    assert snapshot(root) == before
