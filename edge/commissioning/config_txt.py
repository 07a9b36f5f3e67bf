"""The lines of a Raspberry Pi's config.txt that its firmware obeys.

The rules are those of "Conditional filters" in Raspberry Pi's documentation of that file.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MOST_INCLUDE_DEPTH = 4
# By the board's name; the first that fits. A variant obeys the sections of its base model too.
MODEL_FILTERS = {
    "Pi 500": "pi5 pi500",
    "Pi 5": "pi5",
    "Pi 400": "pi4 pi400",
    "Pi 4": "pi4",
    "Pi 3 Model [AB] Plus": "pi3 pi3+",
    "Pi 3": "pi3",
    "Pi Zero 2": "pi0 pi0w pi02",
    "Pi Compute Module 5": "pi5 cm5",
    "Pi Compute Module 4S": "pi4 cm4s",
    "Pi Compute Module 4": "pi4 cm4",
    "Pi Compute Module 3 Plus": "pi3 pi3+ cm3+",
    "Pi Compute Module 3": "pi3 cm3",
    "Pi Compute Module 0": "pi0 pi0w pi02 cm0",
}


@dataclass(frozen=True)
class Identity:
    """What the filters can ask of a board. None where the kernel does not tell."""

    name: str
    board_type: int | None
    serial: int | None  # its last eight hex digits

    @property
    def model_filters(self) -> list[str]:
        found = (each for name, each in MODEL_FILTERS.items() if re.search(name, self.name))
        return next(found, "").split()


@dataclass(frozen=True)
class Line:
    text: str
    doubt: str | None  # a filter over it that only the firmware could judge, such as [gpio4=1]


def read_identity(device_tree: Path) -> Identity:
    revision = device_tree / "system/linux,revision"
    serial = text_or_empty(device_tree / "serial-number").rstrip("\0")[-8:]
    return Identity(
        name=text_or_empty(device_tree / "model").rstrip("\0"),
        board_type=int.from_bytes(revision.read_bytes()) >> 4 & 0xFF if revision.exists() else None,
        serial=_number(f"0x{serial}"),
    )


def text_or_empty(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def obeyed_lines(path: Path, board: Identity) -> Iterator[Line]:
    """In order, with included files in their places."""
    return _lines(path, board, {}, None, 0)


def _lines(
    path: Path,
    board: Identity,
    filters: dict[str, tuple[str, bool | None]],
    include_doubt: str | None,
    depth: int,
) -> Iterator[Line]:
    """`filters` has the latest of each kind. All must hold, and they outlast an included file."""
    for written in text_or_empty(path).splitlines():
        text = written.partition("#")[0].strip()
        if text.lower() == "[all]":
            filters.clear()
        elif text.startswith("["):
            kind, holds = _judge(text.strip("[]").lower(), board)
            filters[kind] = (text, holds)
        elif all(holds is not False for _, holds in filters.values()):
            doubt = next((name for name, holds in filters.values() if not holds), include_doubt)
            if text.startswith("include ") and depth < MOST_INCLUDE_DEPTH:
                yield from _lines(path.parent / text.split()[1], board, filters, doubt, depth + 1)
            else:
                yield Line(text, doubt)


def _judge(name: str, board: Identity) -> tuple[str, bool | None]:
    """A filter's kind, and whether it holds at an ordinary boot. None: that cannot be told."""
    if re.match(r"(pi|cm)\d", name):
        return "model", name in board.model_filters
    if name.startswith("board-type="):
        return "model", _is_same(name.partition("=")[2], board.board_type)
    if name.startswith("0x"):
        return "serial", _is_same(name, board.serial)
    if name in ("none", "tryboot"):
        return name, False
    return re.split(r"[^a-z_]", name)[0], None


def _is_same(written: str, actual: int | None) -> bool | None:
    wanted = _number(written)
    return None if wanted is None or actual is None else wanted == actual


def _number(text: str) -> int | None:
    try:
        return int(text, 0)
    except ValueError:
        return None
