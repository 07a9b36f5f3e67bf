"""The Raspberry Pi's boot settings, against those that even sampling needs."""

import re
from collections.abc import Iterator
from pathlib import Path

from edge.check_result import CheckResult

STEP = "boot settings"
BUFSIZ = 65_536
MOST_INCLUDE_DEPTH = 4
# By the board's name: the config.txt sections that it obeys, and the core clock to pin in MHz.
BOARDS = (
    (r"Pi (Compute Module )?5", ("pi5",), None),
    (r"Pi (Compute Module )?4", ("pi4",), 500),
    (r"Pi (Compute Module )?3", ("pi3",), 250),
    (r"Pi Zero 2", ("pi0", "pi0w", "pi02"), 250),
)


def check_boot(transfer_bytes: int, root: Path = Path("/")) -> CheckResult:
    name = _text(root / "proc/device-tree/model").rstrip("\0")
    board = next((each for each in BOARDS if re.search(each[0], name)), None)
    if board is None:
        return CheckResult(STEP, True, "not checked, as this is no Raspberry Pi 3, 4, 5 or Zero 2")
    _, sections, core_mhz = board
    folder = root / "boot/firmware"
    lines = list(_config_lines(folder / "config.txt", ("all", *sections)))

    missing = []
    spi = re.findall(
        r"^(?:dtparam=(?:.*,)?spi(?:=(\w+))?(?:,|$)|dtoverlay=spi0)", "\n".join(lines), re.M
    )
    if not spi or spi[-1] in ("off", "false", "no", "0"):
        missing.append("dtparam=spi=on")
    if core_mhz and not _is_pinned(lines):
        missing += [f"core_freq={core_mhz}", f"core_freq_min={core_mhz}"]
    fixes = [f"End {folder}/config.txt with the lines [all], {', '.join(missing)}."] * bool(missing)

    running = int(_text(root / "sys/module/spidev/parameters/bufsiz") or 0)
    planned = re.findall(r"spidev\.bufsiz=(\d+)", _text(folder / "cmdline.txt").partition("\n")[0])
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


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def _config_lines(path: Path, sections: tuple[str, ...], depth: int = 0) -> Iterator[str]:
    applies = True
    for written in _text(path).splitlines():
        line = written.partition("#")[0].strip()
        if line.startswith("["):
            applies = line.strip("[]").lower() in sections
        elif applies and line.startswith("include ") and depth < MOST_INCLUDE_DEPTH:
            yield from _config_lines(path.parent / line.split()[1], sections, depth + 1)
        elif applies:
            yield line


def _is_pinned(lines: list[str]) -> bool:
    values = {key: value for key, _, value in (line.partition("=") for line in lines)}
    if "1" in (values.get("force_turbo"), values.get("core_freq_fixed")):
        return True
    return "core_freq" in values and values["core_freq"] == values.get("core_freq_min")
