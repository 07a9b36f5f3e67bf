"""Delimited text, parsed a block of rows at a time."""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.recordings.cells import parse_number
from edge.recordings.clock import Clock, find_clock, rate_named, split_at_gaps, stamp_s
from edge.recordings.layout import Layout, find_layout, is_number, split
from edge.recordings.recording import Channel, Piece, Recording, first_bytes, spectrum_error
from edge.recordings.units import is_unit, unit_in_name
from edge.window import FloatArray

BLOCK_CHARACTERS = 2**20
MAX_ROW_CHARACTERS = 2**16


def open_text(path: Path) -> Recording:
    _check_is_text(path)
    lines = next(_blocks(path), [])
    layout = find_layout(path, lines)
    names, units = _headings(layout)
    columns = sorted(layout.numbers + layout.stamps[:1])
    first = _parse(lines[len(layout.titles) :], len(layout.titles) + 1, layout, columns)
    clocks: dict[int, Clock] = {}
    for position, (column, values) in enumerate(zip(columns, first.samples, strict=True)):
        name = "time s" if column in layout.stamps else f"{names[column]} {units[column]}".strip()
        is_leading = position == len(clocks) and column != columns[-1]
        if clock := find_clock(name, values, may_be_unnamed=is_leading):
            if re.match(r"(?i)freq|f?\W*hz", name):
                raise spectrum_error(path)
            clocks[column] = clock
    signals = [column for column in layout.numbers if column not in clocks]
    if not signals:
        raise InputError(f"{path}: it holds times but no samples. Export it with its channels.")
    timer = max(clocks, key=lambda n: (bool(clocks[n].rate_hz), n in layout.numbers), default=None)
    rate_hz, notes = _rate_hz(layout, None if timer is None else clocks[timer].rate_hz)
    channels = [
        Channel(names[n] or f"channel {number}", rate_hz, units[n] or unit_in_name(names[n]))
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


def _blocks(path: Path) -> Iterator[list[str]]:
    # Only headings can hold anything but ASCII, so a stray byte is no reason to refuse a file.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(BLOCK_CHARACTERS):
            lines = (text + file.readline(MAX_ROW_CHARACTERS)).removesuffix("\n").split("\n")
            if max(map(len, lines)) >= MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{path}: a row is over the limit of {MAX_ROW_CHARACTERS} characters. "
                    "Export a row for each instant and a column for each channel."
                )
            yield lines


def _headings(layout: Layout) -> tuple[list[str], list[str]]:
    """Each column's name and unit, from the last rows above the samples."""
    names = units = [""] * layout.width
    wanted = layout.numbers[1:] or layout.numbers  # an index column may have no heading
    for row in [row for row in layout.titles if any(row)][:-4:-1]:
        if layout.separator is None:
            row = _joined_to_units(row)
        cells = [row[0].lstrip("#% "), *row[1:], *[""] * layout.width] if row else []
        if not cells or not all(cells[n] for n in wanted) or _stated_rate_hz(row, None):
            break
        if all(set(cells[n]) <= set("-=_") for n in wanted):
            continue
        if not any(units) and all(is_unit(cells[n]) for n in wanted) and _may_be_units(cells):
            units = [cell.strip("()[] ") for cell in cells]
            continue
        if not all(is_number(cells[n]) for n in wanted) or not cells[0]:
            names = cells
        break
    return names, units


def _may_be_units(cells: list[str]) -> bool:
    """Phases and axes are headed with letters too: "A, B, C"."""
    return cells[0].casefold() not in ("time", "t", "timestamp")


def _joined_to_units(row: list[str]) -> list[str]:
    """In a heading parted by spaces, "X (g)" is one column."""
    cells: list[str] = []
    for cell in row:
        if cell[:1] in ("(", "[") and cells and cells[-1][:1] not in "([":
            cells[-1] += f" {cell}"
        elif cell not in ("#", "%"):
            cells.append(cell)
    return cells


def _stated_rate_hz(row: list[str], separator: str | None) -> float | None:
    """From a title row such as "Sample rate: 20 kHz"."""
    text = " ".join(row).strip()
    match = re.fullmatch(r"(\D+?)[\s:=]+(\d[\d.,']*(?:[eE]\+?\d+)?)\s*(\D*)", text[:200])
    with suppress(ValueError):
        if match:
            value = parse_number(match[2], separator=separator, may_be_thousands=True)
            return rate_named(f"{match[1]} {match[3]}", value) or (
                rate_named(match[1], value) if match[3].casefold() == "hz" else None
            )
    return None


def _rate_hz(layout: Layout, timed_hz: float | None) -> tuple[float | None, list[str]]:
    stated = (_stated_rate_hz(row, layout.separator) for row in layout.titles)
    rates_hz = [rate_hz for rate_hz in (*stated, timed_hz) if rate_hz]
    if rates_hz and max(rates_hz) > 1.01 * min(rates_hz):
        return None, [f"it states both {min(rates_hz):g} and {max(rates_hz):g} Hz"]
    return next(iter(rates_hz), None), []


def _pieces(path: Path, layout: Layout, columns: list[int]) -> Iterator[Piece]:
    skipped = len(layout.titles)
    row = skipped + 1
    for lines in _blocks(path):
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
    # With the first column, which is always read, a row of totals or a comment shows as such.
    read = [*columns, layout.numbers[0]]
    stamps: dict[int | str, Callable[[str], float]] = {
        n: stamp_s for n in columns if n in layout.stamps
    }
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # of empty rows
        table = np.loadtxt(
            lines,
            delimiter=layout.separator,
            usecols=read,
            converters=stamps or None,
            comments=None,
            quotechar='"',
            ndmin=2,
        )
        kept = np.arange(len(lines))
        if len(table) < len(lines):
            kept = np.flatnonzero(list(map(bool, map(str.strip, lines))))
        if len(table) == len(kept):
            return table[:, :-1], kept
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
    is_summary = layout.numbers[0] == 0 and re.match(r"(?i)total|sum|mean|av|m[ai][xn]", cells[0])
    # Where spaces part the cells, a short row does not show which one is missing.
    if is_summary or (layout.separator is None and len(cells) < layout.width):
        return [math.nan] * len(columns)
    cells += [""] * layout.width
    return [stamp_s(cells[n]) if n in layout.stamps else _number(cells[n]) for n in columns]


def _number(cell: str) -> float:
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return math.nan
