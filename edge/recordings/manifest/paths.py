"""The files that a manifest's cells name."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PureWindowsPath

Listing = Callable[[Path], dict[str, list[str]]]


def locator(folder: Path) -> Callable[[str], Path]:
    """From a cell to its file. It lists each folder only once."""
    return partial(_locate, folder, cache(_listing))


def _locate(folder: Path, listing: Listing, file: str) -> Path:
    """Finds a path as Windows would: with either slash, and in any letter case."""
    typed = folder / os.path.expanduser(file)  # noqa: PTH111 (Path's raises on "~$x")
    if os.path.lexists(typed):
        return typed
    windows = PureWindowsPath(file.strip('"'))
    # A drive letter means that the folder was copied from elsewhere, so only the end can match.
    starts = range(1, len(windows.parts)) if windows.drive else [0]
    for start in starts:
        path = folder
        for part in windows.parts[start:]:
            path = _in_any_case(path, part.replace("\\", "/"), listing)
        if os.path.lexists(path):
            return path
    return typed if windows.drive else folder / windows.as_posix()


def _in_any_case(folder: Path, name: str, listing: Listing) -> Path:
    alike = [] if os.path.lexists(folder / name) else listing(folder).get(name.casefold(), [])
    return folder / (alike[0] if len(alike) == 1 else name)


def _listing(folder: Path) -> dict[str, list[str]]:
    """A folder's names, by how a cell may spell them."""
    names: dict[str, list[str]] = {}
    with suppress(OSError):
        for each in folder.iterdir():
            names.setdefault(each.name.casefold().strip(), []).append(each.name)
    return names
