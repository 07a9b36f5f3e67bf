"""What the rows above a text recording's samples, and the cells beside them, say."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from edge.errors import InputError
from edge.recordings.formats.clock import SECONDS_IN
from edge.recordings.formats.text.layout import Layout, is_number, split
from edge.recordings.manifest.cells import parse_number
from edge.recordings.units import is_unit, kind_and_unit, unit_in_name

_ROWS_SEARCHED = 40
_NOTES = re.compile(r"(?i)comment|note|remark|event|mark|label|status|flag")
_NUMBER_SETTING = re.compile(r"(\D+?)[\s:=]+(\d[\d.,']*(?:[eE][-+]?\d+)?)\s*(\D*)")
# A number ends a setting, unless its unit follows.
_BETWEEN_SETTINGS = re.compile(r"(?i)(?<=\d)\t(?!(k?hz|[kmµun]?(sa?/|sp)?s(ec)?)\b)|\t\t|[,;]\s")
_TEXT_KEYS = {
    "unit": r"((vertical|y|signal|sensor|data|(ch|eng|meas|acc|vib)\w*)\W?(axis )?)?_?"
    r"(units?|einheit)",
    "time unit": r"(horizontal|time|x)[ _-]?(axis )?units?",
    "source": "source",
}
_UNITS_LABEL = re.compile(rf"(?i){_TEXT_KEYS['unit']}:?|sequence|index|samples?")


@dataclass(frozen=True)
class Headings:
    names: list[str]  # for each column, or ""
    units: list[str]
    failed: list[int]  # the channels that have a name but no values
    numbers: list[tuple[str, float]]  # settings, such as ("Sample rate kHz", 20)
    texts: dict[str, list[str]]  # the values of the settings in _TEXT_KEYS

    def of_signals(self, signals: list[int], own: list[str], key: str) -> list[str]:
        """Each signal's own name or unit, or else the one that the settings give it."""
        stated = self.texts[key]
        if len(stated) != len(signals):
            stated = [" or ".join(dict.fromkeys(stated)) if key == "unit" else ""] * len(signals)
        return [own[column] or each for column, each in zip(signals, stated, strict=True)]


def find_headings(path: Path, layout: Layout, body: list[str]) -> Headings:
    wanted = layout.numbers[1:] or layout.numbers  # an index column may have no heading
    blank = [""] * max([layout.width, *(n + 1 for n in layout.empty)])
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
    settings = list(_settings(layout, body))
    texts = {
        kind: [m["value"] for each in settings if (m := _text_setting(key, each))]
        for kind, key in _TEXT_KEYS.items()
    }
    texts["unit"] = list(filter(is_unit, texts["unit"]))
    numbers = []
    for match in filter(None, map(_NUMBER_SETTING.fullmatch, settings)):
        with suppress(ValueError):
            value = parse_number(match[2], separator=layout.separator, may_be_thousands=True)
            numbers.append((f"{match[1]} {match[3]}", value))
    return Headings(
        names,
        [unit.strip("()[]- ") or unit_in_name(name) or "" for unit, name in zip(units, names)],  # noqa: B905
        [n for n in failed if not _NOTES.search(names[n])],
        numbers,
        texts,
    )


def _settings(layout: Layout, body: list[str]) -> Iterator[str]:
    """Each key with its value: in one cell, in the cells to its right, or in the one below it."""
    beside = [
        ["" if n in layout.numbers + layout.stamps else cell for n, cell in enumerate(row)]
        for row in (split(line, layout.separator) for line in body[:_ROWS_SEARCHED])
    ]
    for row in layout.titles + beside:
        text = _BETWEEN_SETTINGS.sub("\n", "\t".join(row))
        yield from (" ".join(each.split())[:200] for each in text.split("\n"))
    for keys, values in pairwise(layout.titles + beside[:1]):
        if not any(map(is_number, keys)):
            pairs = zip(keys, values, strict=False)
            yield from (f"{key} {value}"[:200] for key, value in pairs if is_number(value))


def _text_setting(key: str, setting: str) -> re.Match[str] | None:
    return re.fullmatch(rf"(?i)\W*{key}[\s:=]+(?P<value>\S+)( (?P=value))*", setting)


def _unit_of_all(row: list[str]) -> bool:
    """Whether it is a title row such as "Unit: m/s2"."""
    match = _text_setting(_TEXT_KEYS["unit"], " ".join(row).strip()[:200])
    return bool(match and is_unit(match["value"]))


def _has_bracketed_unit(heading: str) -> bool:
    return heading.endswith((")", "]")) and unit_in_name(heading) is not None


def _has_signal_unit(heading: str) -> bool:
    return _has_bracketed_unit(heading) and kind_and_unit(unit_in_name(heading))[0] is not None


def _cells(row: list[str], layout: Layout) -> list[str]:
    if layout.separator is None:  # "X (g)" is one heading, though a space parts the columns
        row = re.findall(r"[^\s(\[]\S*(?: [(\[]\S*)?|\S+", " ".join(row).lstrip("#% "))
    return [cell.lstrip("#% ") for cell in row[:1]] + row[1:]


def _are_units(row: list[str], layout: Layout, has_row_above: bool) -> bool:
    """Whether the cells over the samples are units. The first may say what the row is."""
    cells = [cell for cell in row[: layout.width] if cell.strip("-")]
    cells = cells[bool(_UNITS_LABEL.fullmatch(cells[0])) :]
    known = sum(is_unit(cell) or cell.strip("()[]").lower() in SECONDS_IN for cell in cells)
    return 0 < known == len(cells) or (has_row_above and 2 * known > len(cells))
