"""What the rows above a text recording's samples say: names, units and the rate."""

import re
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from edge.errors import InputError
from edge.recordings.formats.clock import SECONDS_IN, rate_named
from edge.recordings.formats.text.layout import Layout, is_number
from edge.recordings.manifest.cells import parse_number
from edge.recordings.units import is_unit, kind_and_unit, unit_in_name

_ROWS_SEARCHED = 12


def find_headings(path: Path, layout: Layout) -> tuple[list[str], list[str]]:
    """Each column's name and unit, or "", from the nearest rows of words above the samples."""
    wanted = layout.numbers[1:] or layout.numbers  # an index column may have no heading
    blank = [""] * layout.width
    rows = [_cells(row, layout) for row in layout.titles if any(row) and not _unit_of_all(row)]
    worded = [
        row
        for row in (row + blank for row in rows[::-1][:_ROWS_SEARCHED])
        if any(re.search(r"[^\W_]", row[n]) for n in wanted)
        and not is_number(row[layout.numbers[0]])
        and not all(is_number(row[n]) or not row[n] for n in wanted)
        # Where spaces part the columns, a heading of two words would shift the rest.
        and (layout.separator or not row[layout.width])
    ]
    units = worded.pop(0) if worded and _are_units(worded[0], len(worded) > 1) else blank
    names = next((row for row in worded if all(row[n] for n in wanted)), blank)
    if names is blank and rows and any(_has_signal_unit(cell) for cell in rows[-1]):
        raise InputError(
            f"{path}: its headings state units but do not line up with its columns. Give each "
            "column one heading, with no space in it if spaces part the columns."
        )
    shared = next(filter(None, map(_unit_of_all, layout.titles)), "")
    own = [
        unit.strip("()[]- ") or unit_in_name(name)
        for unit, name in zip_longest(units, names, fillvalue="")
    ]
    return names, [unit or shared for unit in own]


def stated_rates_hz(layout: Layout) -> list[float]:
    """From title rows such as "Sample rate: 20 kHz"."""
    rates_hz = []
    for row in layout.titles:
        text = " ".join(row).strip()[:200]
        match = re.fullmatch(r"(\D+?)[\s:=]+(\d[\d.,']*(?:[eE]\+?\d+)?)\s*(\D*)", text)
        with suppress(ValueError):
            if match:
                value = parse_number(match[2], separator=layout.separator, may_be_thousands=True)
                rates_hz.append(rate_named(f"{match[1]} {match[3]}", value))
    return list(filter(None, rates_hz))


def _unit_of_all(row: list[str]) -> str | None:
    """From a title row such as "Unit: m/s2"."""
    match = re.fullmatch(r"(?i)\W*units?[\s:=]+(\S+)", " ".join(row).strip())
    return match[1] if match and is_unit(match[1]) else None


def _has_signal_unit(heading: str) -> bool:
    return heading.endswith((")", "]")) and kind_and_unit(unit_in_name(heading))[0] is not None


def _cells(row: list[str], layout: Layout) -> list[str]:
    if layout.separator is None:  # "X (g)" is one heading, though a space parts the columns
        row = re.findall(r"[^\s(\[]\S*(?: [(\[]\S*)?|\S+", " ".join(row).lstrip("#% "))
    return [cell.lstrip("#% ") for cell in row[:1]] + row[1:]


def _are_units(row: list[str], has_row_above: bool) -> bool:
    cells = [cell for cell in row if cell.strip("-")]
    known = sum(is_unit(cell) or cell.strip("()[]").lower() in SECONDS_IN for cell in cells)
    return known == len(cells) or (has_row_above and 2 * known > len(cells))
