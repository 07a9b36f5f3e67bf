"""What a text recording says beside its samples: the columns' names and units, and settings."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from edge.errors import InputError
from edge.recordings.cells import is_number, parse_number
from edge.recordings.formats.clock import SECONDS_IN
from edge.recordings.formats.text.layout import Layout
from edge.recordings.units import (
    WIDE_BRACKETS,
    bracketed_unit,
    is_other_quantity,
    is_unit,
    unit_in_name,
)

_NUMBER_SETTING = re.compile(r"(\D+?)[\s:=]+(\d[\d.,']*(?:[eE][-+]?\d+)?)\s*(\D*)")
# A number ends a setting, unless its unit follows.
_BETWEEN_SETTINGS = re.compile(
    r"(?i)(?<=\d)\t(?!(k?hz|[kmµun]?(sa?/|sp)?s(ec)?)\b)|\t\t|\t(?=[^\t]*=)|[,;]\s"
)
# Several on one line, as in "fs=2000 range=8g" or "rate = 2 kHz;filter = on".
_ASSIGNMENT = re.compile(r"(?i)(= ?[^\s;|]+(?: (?:k?hz|sps|[mµu]?s|g)\b)?)[ ;|]+(?=[^=\t]{1,40}=)")
UNIT_KEY = r"((vertical|y|signal|sensor|data|(ch|eng|meas|acc|vib)\w*).?(axis )?)?(units?|einheit)"
_TEXT_KEYS = {
    "unit": UNIT_KEY,
    "time unit": r"(horizontal|time|x)[ _-]?(axis )?units?",
    "source": "source",
}


class Properties:
    def __init__(self, layout: Layout, beside: list[list[str]]) -> None:
        self._settings = list(_settings(layout.titles, beside))
        self._separator = layout.separator

    def numbers(self) -> Iterator[tuple[str, float]]:
        """Each with its key and unit, as in ("Sample rate kHz", 20)."""
        for match in filter(None, map(_NUMBER_SETTING.fullmatch, self._settings)):
            with suppress(ValueError):
                value = parse_number(match[2], separator=self._separator, may_be_thousands=True)
                yield f"{match[1]} {match[3]}", value

    def texts(self, kind: str) -> list[str]:
        return [value for each in self._settings for value in _values(kind, each)]

    def per_signal(self, kind: str, count: int) -> list[str]:
        """Units that differ and cannot be told apart are joined, so that none is believed."""
        stated = self.texts(kind)
        shared = " or ".join(dict.fromkeys(stated)) if kind == "unit" else ""
        return stated if len(stated) == count else [shared] * count


def _settings(titles: list[list[str]], beside: list[list[str]]) -> Iterator[str]:
    """Each key with its value: in one cell, in the cells to its right, or in the one below it."""
    for row in titles + beside:
        text = _BETWEEN_SETTINGS.sub("\n", "\t".join(row))
        text = _ASSIGNMENT.sub("\\1\n", text)
        text = re.sub(r"(?m)^[^:=\n]*:(?=[^:=\n]*=)", "", text)  # as in "Setup: fs = 2000"
        text = re.sub(r"\bCH\d:(?=\S)", "", text)  # as in "Vertical Units,CH1:V"
        yield from (" ".join(each.split())[:200] for each in text.split("\n"))
    for keys, values in pairwise(titles + beside[:1]):
        if not any(map(is_number, keys)):
            pairs = zip(keys, values, strict=False)
            yield from (f"{key} {value}"[:200] for key, value in pairs if is_number(value))


def _values(kind: str, setting: str) -> list[str]:
    match = re.fullmatch(rf"(?i)\W*(?:{_TEXT_KEYS[kind]})[\s:=]+(?P<values>.+)", setting)
    values = match["values"].split() if match else []
    if kind != "unit" or all(map(is_unit, values)):
        return values
    return [" ".join(values)] if is_unit(" ".join(values)) else []


def is_unit_of_all(row: list[str]) -> bool:
    """Whether it is a title row such as "Unit: m/s2"."""
    return len(_values("unit", " ".join(row).strip()[:200])) == 1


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
    blank = [""] * max([layout.width, *(n + 1 for n in layout.empty), *map(len, beside)])
    rows = [_cells(row, layout) for row in layout.titles if any(row) and not is_unit_of_all(row)]
    worded = [
        row
        for row in (row + blank for row in rows[::-1][:_ROWS_SEARCHED])
        if any(re.search(r"[^\W_]", row[n]) for n in wanted)
        and not is_number(row[layout.numbers[0]])
        and not all(is_number(row[n]) or not row[n] for n in wanted)
        # Where spaces separate the columns, a heading of two words would shift the rest.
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
    with_units = [row for row in named[:3] if any(map(bracketed_unit, row))]
    names, units = next(iter(with_units + named), blank), next(iter(unit_rows), blank)
    if names is blank and rows and any(_has_signal_unit(cell) for cell in rows[-1]):
        raise InputError(
            f"{path}: its headings state units but do not line up with its columns. Give each "
            "column one heading, with no space in it if spaces separate the columns."
        )
    # A heading over a single number, as an oscilloscope's `Increment`, is a setting.
    failed = [n for n in layout.empty if names[n] and not is_number((rows[-1] + blank)[n])]
    is_headed = "unit" in "".join(names).lower()
    names, units = names[: len(blank)], units[: len(blank)]
    own = [_bare(u).strip("- ") or unit_in_name(n) or "" for u, n in zip(units, names, strict=True)]
    for n, (unit, *others) in enumerate(map(set, zip(*beside, strict=False))):
        # A column of one unit speaks for the one before it, or for all if it is headed so.
        if not others and is_unit(unit) and (is_headed or unit.lower() not in ("a", "n")):
            first = 0 if is_headed else max(n - 1, 0)
            own[first:n] = (each or unit for each in own[first:n])
    return Headings(names, own, [n for n in failed if not _NOTES.search(names[n])])


def _bare(unit: str) -> str:
    return unit.translate(WIDE_BRACKETS).strip("()[] ")


def _has_signal_unit(heading: str) -> bool:
    unit = bracketed_unit(heading)
    return unit is not None and not is_other_quantity(unit)


def _cells(row: list[str], layout: Layout) -> list[str]:
    if layout.separator is None:  # "X (g)" is one heading, though a space separates the columns
        row = re.findall(r"[^\s(\[]\S*(?: [(\[]\S*)?|\S+", " ".join(row).lstrip("#% "))
    return [cell.lstrip("#% ") for cell in row[:1]] + row[1:]


def _are_units(row: list[str], layout: Layout, has_row_above: bool) -> bool:
    """Whether the cells over the samples are units. The first may say what the row is."""
    cells = [c for n, c in enumerate(row[: layout.width]) if c.strip("-") and n not in layout.empty]
    cells = cells[bool(_UNITS_LABEL.fullmatch("".join(cells[:1]))) :]
    known = sum(is_unit(cell) or _bare(cell).lower() in SECONDS_IN for cell in cells)
    return 0 < known == len(cells) or (has_row_above and 2 * known > len(cells))
