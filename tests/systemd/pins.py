"""The versions that go on a Pi, by the package's name."""

import re
from pathlib import Path

SYSTEMD = Path(__file__).parents[2] / "systemd"
PINS = dict(re.findall(r"^([\w-]+)==(\S+)$", (SYSTEMD / "pins.txt").read_text(), re.M))
