"""The names and units of a text recording's columns."""

import re
from dataclasses import dataclass
from pathlib import Path

from edge.errors import InputError
from edge.recordings.formats.clock import SECONDS_IN
from edge.recordings.formats.text.layout import Layout, is_number
from edge.recordings.formats.text.properties import UNIT_KEY, is_unit_of_all
from edge.recordings.units import is_other_quantity, is_unit, unit_in_name

_ROWS_SEARCHED = 40
_NOTES = re.compile(r"(?i)comment|note|remark|event|mark|label|status|flag|=|^start$|^incr")
_UNITS_LABEL = re.compile(rf"(?i){UNIT_KEY}:?|sequence|index|samples?")


@dataclass(frozen=True)
class Headings:
    names: list[str]  # for each column, or ""
    units: list[str]
    failed: list[int]  # the channels that have a name but no values


def find_headings(path: Path, layout: Layout, beside: list[list[str]]) -> Headings:
    wanted = layout.numbers[1:] or layout.numbers  # an index column may have no heading
    blank = [""] * max([layout.width, *(n + 1 for n in layout.empty)])
    rows = [_cells(row, layout) for row in layout.titles if any(row) and not is_unit_of_all(row)]
    worded = [
        row
        for row in (row + blank for row in rows[::-1][:_ROWS_SEARCHED])
        if any(re.search(r"[^\W_]", row[n]) for n in wanted)
        and not is_number(row[layout.numbers[0]])
        and not all(is_number(row[n]) or not row[n] for n in wanted)
        # Where spaces part the columns, a heading of two words would shift the rest.
        and (layout.separator or not row[layout.width])
    ]
    unit_rows = [
        row
        for n, row in enumerate(worded)
        if (n < 3 or _UNITS_LABEL.fullmatch(row[0]))
        and _are_units(row, layout, has_row_above=n == 0 and len(worded) > 1)
    ]
    named = [row for row in worded if row not in unit_rows and all(row[n] for n in wanted)]
    # A stray word under the headings must not hide their units.
    with_units = [row for row in named[:3] if any(map(_has_bracketed_unit, row))]
    names, units = next(iter(with_units + named), blank), next(iter(unit_rows), blank)
    if names is blank and rows and any(_has_signal_unit(cell) for cell in rows[-1]):
        raise InputError(
            f"{path}: its headings state units but do not line up with its columns. Give each "
            "column one heading, with no space in it if spaces part the columns."
        )
    # A heading over a single number, as an oscilloscope's `Increment`, is a setting.
    failed = [n for n in layout.empty if names[n] and not is_number((rows[-1] + blank)[n])]
    is_headed = "unit" in "".join(names).lower()
    names, units = names[: len(blank)], units[: len(blank)]
    own = [u.strip("()[]- ") or unit_in_name(n) or "" for u, n in zip(units, names, strict=True)]
    for n, (unit, *others) in enumerate(map(set, zip(*beside, strict=False))):
        # A column of one unit speaks for the one before it, or for all if it is headed so.
        if not others and is_unit(unit) and (is_headed or unit.lower() not in ("a", "n")):
            first = 0 if is_headed else max(n - 1, 0)
            own[first:n] = (each or unit for each in own[first:n])
    return Headings(names, own, [n for n in failed if not _NOTES.search(names[n])])


def _has_bracketed_unit(heading: str) -> bool:
    return heading.endswith((")", "]")) and unit_in_name(heading) is not None


def _has_signal_unit(heading: str) -> bool:
    return _has_bracketed_unit(heading) and not is_other_quantity(unit_in_name(heading))


def _cells(row: list[str], layout: Layout) -> list[str]:
    if layout.separator is None:  # "X (g)" is one heading, though a space parts the columns
        row = re.findall(r"[^\s(\[]\S*(?: [(\[]\S*)?|\S+", " ".join(row).lstrip("#% "))
    return [cell.lstrip("#% ") for cell in row[:1]] + row[1:]


def _are_units(row: list[str], layout: Layout, has_row_above: bool) -> bool:
    """Whether the cells over the samples are units. The first may say what the row is."""
    cells = [c for n, c in enumerate(row[: layout.width]) if c.strip("-") and n not in layout.empty]
    cells = cells[bool(_UNITS_LABEL.fullmatch("".join(cells[:1]))) :]
    known = sum(is_unit(cell) or cell.strip("()[]").lower() in SECONDS_IN for cell in cells)
    return 0 < known == len(cells) or (has_row_above and 2 * known > len(cells))
