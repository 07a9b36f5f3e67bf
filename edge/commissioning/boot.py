"""The Raspberry Pi's boot settings, against those that even sampling needs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from edge.commissioning.config_txt import Line, obeyed_lines, read_identity, text_or_empty
from edge.commissioning.result import CheckResult

STEP = "boot settings"
BUFSIZ = 65_536
# By model filter. A Pi 5's SPI has a clock of its own.
PINNED_CORE_MHZ = {"pi3": 250, "pi02": 250, "pi4": 500}
CLOCK_KEYS = ("core_freq", "core_freq_min", "core_freq_fixed", "force_turbo")


def check_boot(transfer_bytes: int, root: Path = Path("/")) -> CheckResult:
    board = read_identity(root / "proc/device-tree")
    name, models = board.name, board.model_filters
    if not models:
        return CheckResult(STEP, True, "not checked, as this is no Raspberry Pi 3, 4, 5 or Zero 2")
    core_mhz = next((mhz for model, mhz in PINNED_CORE_MHZ.items() if model in models), None)
    folder = root / "boot/firmware"
    lines = list(obeyed_lines(folder / "config.txt", board))
    values = _possible_values(lines)

    missing = []
    if values["spi"] != {"on"}:
        missing.append("dtparam=spi=on")
    if core_mhz and not _is_pinned(values):
        missing += [f"core_freq={core_mhz}", f"core_freq_min={core_mhz}"]
    fixes = []
    if missing:
        if doubts := sorted({line.doubt for line in lines if line.doubt and any(_settings(line))}):
            fixes.append(f"Whether {' or '.join(doubts)} applies is known only at boot.")
        fixes.append(f"End {folder}/config.txt with the lines [all], {', '.join(missing)}.")

    running = int(text_or_empty(root / "sys/module/spidev/parameters/bufsiz") or 0)
    cmdline = text_or_empty(folder / "cmdline.txt").partition("\n")[0]
    planned = re.findall(r"spidev\.bufsiz=(\d+)", cmdline)
    if max(running, int(planned[-1]) if planned else 0) < transfer_bytes:
        missing.append(f"spidev.bufsiz={BUFSIZ}")
        fixes.append(f"Add {missing[-1]} to the one line of {folder}/cmdline.txt.")

    if missing:
        return CheckResult(
            STEP, False, f"{name} lacks {', '.join(missing)}", f"{' '.join(fixes)} Reboot."
        )
    if running < transfer_bytes:
        return CheckResult(STEP, False, "they are set, but not yet in force", "Reboot.")
    clock = "core clock pinned" if core_mhz else "its SPI clock needs no pinning"
    return CheckResult(STEP, True, f"{name}: SPI on, bufsiz {running}, {clock}")


def _settings(line: Line) -> Iterator[tuple[str, str]]:
    """Those that bear on sampling."""
    key, _, value = line.text.partition("=")
    if key in CLOCK_KEYS:
        yield key, value
    elif key == "dtoverlay" and value.startswith("spi0"):
        yield "spi", "on"
    elif key == "dtparam":
        for parameter, _, state in (each.partition("=") for each in value.split(",")):
            if parameter == "spi":
                yield "spi", "off" if state in ("off", "false", "no", "0") else "on"


def _possible_values(lines: Iterable[Line]) -> dict[str, set[str]]:
    """The last line wins; one in doubt may or may not. A setting that is not made is empty text."""
    values: dict[str, set[str]] = defaultdict(lambda: {""})
    for line in lines:
        for key, value in _settings(line):
            values[key] = values[key] | {value} if line.doubt else {value}
    return values


def _is_pinned(values: dict[str, set[str]]) -> bool:
    if {"1"} in (values["force_turbo"], values["core_freq_fixed"]):
        return True
    clocks = values["core_freq"] | values["core_freq_min"]
    return len(clocks) == 1 and clocks != {""}
