"""What the rows above a text recording's samples say: names, units and the rate."""

import re
from contextlib import suppress

from edge.recordings.cells import parse_number
from edge.recordings.clock import SECONDS_IN, rate_named
from edge.recordings.layout import Layout, is_number
from edge.recordings.units import is_unit

_ROWS_SEARCHED = 12


def find_headings(layout: Layout) -> tuple[list[str], list[str]]:
    """Each column's name and unit, or "", from the nearest rows of words above the samples."""
    wanted = layout.numbers[1:] or layout.numbers  # an index column may have no heading
    blank = [""] * layout.width
    rows = [_cells(row, layout) + blank for row in layout.titles if any(row)][::-1]
    worded = [
        row
        for row in rows[:_ROWS_SEARCHED]
        if any(re.search(r"[^\W_]", row[n]) for n in wanted)
        and not any(is_number(row[n]) for n in layout.numbers[:1])
        and not all(is_number(row[n]) or not row[n] for n in wanted)
    ]
    units = worded.pop(0) if worded and _are_units(worded[0], len(worded) > 1) else blank
    names = next((row for row in worded if all(row[n] for n in wanted)), blank)
    return names, [cell.strip("()[]- ") for cell in units]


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


def _cells(row: list[str], layout: Layout) -> list[str]:
    if layout.separator is None:  # "X (g)" is one heading, though a space parts the columns
        row = re.findall(r"[^\s(\[]\S*(?: [(\[]\S*)?|\S+", " ".join(row).lstrip("#% "))
    return [cell.lstrip("#% ") for cell in row[:1]] + row[1:]


def _are_units(row: list[str], has_row_above: bool) -> bool:
    cells = [cell for cell in row if cell.strip("-")]
    known = sum(is_unit(cell) or cell.strip("()[]").lower() in SECONDS_IN for cell in cells)
    return known == len(cells) or (has_row_above and 2 * known >= len(cells))
