"""Delimited text, parsed a block of rows at a time."""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.recordings.formats.clock import Clock, agreed_rate, find_clock, split_at_gaps, stamp_s
from edge.recordings.formats.text.headings import find_headings, stated_rates_hz
from edge.recordings.formats.text.layout import Layout, find_layout, split
from edge.recordings.recording import Channel, Piece, Recording, first_bytes, spectrum_error
from edge.recordings.units import is_unit
from edge.window import FloatArray

BLOCK_CHARACTERS = 2**20
MAX_ROW_CHARACTERS = 2**16
_NOTES = re.compile(r"(?i)comment|note|remark|event|mark|label|status|flag")


def open_text(path: Path) -> Recording:
    _check_is_text(path)
    lines, _ = next(_blocks(path), ([], True))
    layout = find_layout(path, lines)
    names, units = find_headings(path, layout)
    layout = _with_empty_channels(layout, names)
    columns = sorted(layout.numbers + layout.stamps[:1])
    first = _parse(lines[len(layout.titles) :], len(layout.titles) + 1, layout, columns)
    clocks: dict[int, Clock] = {}
    for position, (column, values) in enumerate(zip(columns, first.samples, strict=True)):
        # A unit that is no time's, such as one stated for the whole file, says nothing of a clock.
        name = names[column] if is_unit(units[column]) else f"{names[column]} {units[column]}"
        name = "time s" if column in layout.stamps else name.strip()
        is_leading = position == len(clocks) and column != columns[-1]
        if clock := find_clock(name, values, may_be_unnamed=is_leading):
            if re.search(r"(?i)^freq|\bk?hz\b", f"{name} {units[column]}"):
                raise spectrum_error(path)
            clocks[column] = clock
    signals = [column for column in layout.numbers if column not in clocks]
    if not signals:
        raise InputError(f"{path}: it holds times but no samples. Export it with its channels.")
    timer = max(clocks, key=lambda n: (bool(clocks[n].rate_hz), n in layout.numbers), default=None)
    timed_hz = None if timer is None else clocks[timer].rate_hz
    rate_hz, notes = agreed_rate([*stated_rates_hz(layout), timed_hz])
    channels = [
        Channel(names[n] or f"channel {number}", rate_hz, units[n] or None)
        for number, n in enumerate(signals, 1)
    ]

    def read(chosen: Sequence[int]) -> Iterator[Piece]:
        wanted = [signals[index] for index in chosen]
        if timer is None:
            return _pieces(path, layout, wanted)
        return split_at_gaps(path, clocks[timer], _pieces(path, layout, [*wanted, timer]))

    return Recording("text", channels, read, notes)


def _check_is_text(path: Path) -> None:
    start = first_bytes(path, 512)
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f'{path}: the text is UTF-16. Save it as UTF-8 ("CSV UTF-8" in Excel).')
    if b"\0" in start:
        raise InputError(
            f"{path}: it is damaged, or in a format that is not known. Export it as CSV in UTF-8, "
            "or as WAV, MAT, NPY, NPZ, TDMS, LVM or UFF 58."
        )


def _blocks(path: Path) -> Iterator[tuple[list[str], bool]]:
    """Whole rows, and whether they are the last."""
    # Only headings can hold anything but ASCII, so a stray byte is no reason to refuse a file.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(BLOCK_CHARACTERS)
        while text:
            lines = (text + file.readline(MAX_ROW_CHARACTERS)).removesuffix("\n").split("\n")
            if max(map(len, lines)) >= MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{path}: a row is over the limit of {MAX_ROW_CHARACTERS} characters. "
                    "Export a row for each instant and a column for each channel."
                )
            text = file.read(BLOCK_CHARACTERS)
            yield lines, not text


def _with_empty_channels(layout: Layout, names: list[str]) -> Layout:
    """A named column with nothing in it is a channel that failed, unless it is for remarks."""
    empty = [n for n in layout.empty if n < len(names) and names[n] and not _NOTES.search(names[n])]
    return replace(layout, numbers=sorted(layout.numbers + empty))


def _pieces(path: Path, layout: Layout, columns: list[int]) -> Iterator[Piece]:
    skipped = len(layout.titles)
    row = skipped + 1
    for lines, is_last in _blocks(path):
        while is_last and len(lines) > skipped and layout.is_footer(lines[-1]):
            lines.pop()
        yield _parse(lines[skipped:], row, layout, columns)
        row += len(lines) - skipped
        skipped = 0


def _parse(lines: list[str], first_row: int, layout: Layout, columns: list[int]) -> Piece:
    if layout.decimal_comma:
        lines = _with_points("\n".join(lines), layout.separator).split("\n")
    table, kept = _table(lines, layout, columns)
    return Piece(list(table.T), rows=first_row + kept)


def _with_points(text: str, separator: str | None) -> str:
    if separator != ",":
        return text.replace(",", ".")
    return re.sub(r'"([^",\n]*),([^",\n]*)"(?=,|$)', r"\1.\2", text, flags=re.MULTILINE)


def _table(
    lines: list[str], layout: Layout, columns: list[int]
) -> tuple[FloatArray, NDArray[np.intp]]:
    """The numbers, and which lines they came from.

    NumPy parses clean rows. Where it meets others, halving finds them, so that only a few rows
    around each are parsed in Python.
    """
    stamps: dict[int | str, Callable[[str], float]] = {
        n: stamp_s for n in columns if n in layout.stamps
    }
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # of empty rows
        table = np.loadtxt(
            lines,
            delimiter=layout.separator,
            usecols=columns,
            converters=stamps or None,
            comments=None,
            encoding="utf-8",  # or NumPy 1 hands the converters bytes
            quotechar='"',
            ndmin=2,
        )
        kept = np.arange(len(lines))
        if len(table) < len(lines):
            kept = np.flatnonzero(list(map(bool, map(str.strip, lines))))
        if len(table) == len(kept):
            return table, kept
    if len(lines) > 64:
        half = len(lines) // 2
        top, top_kept = _table(lines[:half], layout, columns)
        end, end_kept = _table(lines[half:], layout, columns)
        return np.concatenate([top, end]), np.concatenate([top_kept, half + end_kept])
    rows = {n: _untidy_row(line, layout, columns) for n, line in enumerate(lines)}
    filled = {n: row for n, row in rows.items() if row}
    return np.array(list(filled.values())).reshape(-1, len(columns)), np.array(list(filled), int)


def _untidy_row(line: str, layout: Layout, columns: list[int]) -> list[float] | None:
    cells = split(line, layout.separator)
    if not any(cells) or cells[0].startswith("# "):
        return None
    # Where spaces part the cells, a short row does not show which one is missing.
    if layout.separator is None and len(cells) < layout.width:
        return [math.nan] * len(columns)
    cells += [""] * layout.width
    return [stamp_s(cells[n]) if n in layout.stamps else _number(cells[n]) for n in columns]


def _number(cell: str) -> float:
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return math.nan
