"""How a text recording is laid out, as its first rows show."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edge.errors import InputError
from edge.recordings.recording import check_channel_count

_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_STAMP = re.compile(r"(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:?\d\d)?")
_SAMPLE_ROWS = 300
# None stands for any run of spaces, and NUL for no separator at all.
ONE_COLUMN = "\0"
_SEPARATORS = ("\t", ";", "|", ",", None, ONE_COLUMN)


@dataclass(frozen=True)
class Layout:
    separator: str | None
    decimal_comma: bool
    titles: list[list[str]]  # the rows above the samples, headings included
    numbers: list[int]  # the columns that hold numbers
    stamps: list[int]  # the columns that hold times of day
    width: int


def split(line: str, separator: str | None) -> list[str]:
    line = line.strip() if separator is None else line.rstrip("\n")
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    line = line.replace("\t", " ") if separator is None else line
    cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def is_number(cell: str) -> bool:
    return len(cell) < 100 and bool(_NUMBER.fullmatch(cell))


def find_layout(path: Path, lines: Sequence[str]) -> Layout:
    filled = [line for line in lines if line.strip(' \t\n,;|"')]
    # Title rows come first, so the later rows are the ones to learn from.
    later = filled[len(filled) // 2 :]
    sample = later[:: len(later) // _SAMPLE_ROWS + 1]
    separator = max(_SEPARATORS, key=lambda each: _fit(sample, each))
    if separator == "," and _commas_are_decimal(filled, sample):
        if any(line.count(",") > 1 for line in sample):
            raise InputError(
                f"{path}: commas both part its columns and mark its decimals, as in "
                f"{sample[0].strip()[:40]!r}. Export it with semicolons or with decimal points."
            )
        separator = ONE_COLUMN
    rows = [split(line, separator) for line in sample]
    numbers = _columns_of(rows, _NUMBER)
    if not numbers:
        raise InputError(
            f"{path}: no column of numbers was found. Export the samples as plain numbers, "
            "a row for each instant and a column for each channel."
        )
    check_channel_count(path, len(numbers))
    stamps = _columns_of(rows, _STAMP)
    width = max(numbers + stamps) + 1
    cells = [row[n] for row in rows for n in numbers if n < len(row)]
    _check_no_thousands(path, cells)
    first = next(
        (n for n, line in enumerate(lines) if _is_samples(split(line, separator), numbers, stamps)),
        0,
    )
    titles = [split(line, separator) for line in lines[:first]]
    if _is_column_numbers(split(lines[first], separator), cells):
        titles.append([])
    return Layout(separator, any("," in cell for cell in cells), titles, numbers, stamps, width)


def _fit(sample: Sequence[str], separator: str | None) -> float:
    """The share of the text that this separator turns into numbers and times."""
    cells = [cell for line in sample[:40] for cell in split(line, separator)]
    good = sum(len(cell) for cell in cells if is_number(cell) or _STAMP.fullmatch(cell))
    return round(good / (sum(map(len, cells)) or 1), 2)


def _commas_are_decimal(filled: Sequence[str], sample: Sequence[str]) -> bool:
    """Whether "0,012" is one number, and not two."""
    if not all(re.fullmatch(r"[-+\d,eE\s]+", line) for line in sample[:-1]):
        return False
    if any(re.search(r"(^|,)-0,|,-?0\d", line) for line in sample) and not all(
        re.match(r"-?0\d", line) for line in sample[:1]
    ):
        return True
    has_one_heading = "," not in filled[0] and not is_number(filled[0].strip())
    return has_one_heading and all(re.fullmatch(r"-?\d+(,\d+)?\s*", line) for line in filled[1:-1])


def _columns_of(rows: list[list[str]], pattern: re.Pattern[str]) -> list[int]:
    filled: Counter[int] = Counter()
    fitting: Counter[int] = Counter()
    for row in rows:
        filled.update(n for n, cell in enumerate(row) if cell)
        fitting.update(n for n, cell in enumerate(row) if pattern.fullmatch(cell[:100]))
    usual_width = sorted(map(len, rows))[len(rows) // 2] if rows else 0
    return sorted(n for n in fitting if 2 * fitting[n] >= filled[n] and n < usual_width)


def _is_samples(row: list[str], numbers: list[int], stamps: list[int]) -> bool:
    cells = [row[n] if n < len(row) else "" for n in numbers]
    found = sum(map(is_number, cells))
    if stamps:
        return found > 0 and stamps[0] < len(row) and bool(_STAMP.fullmatch(row[stamps[0]]))
    is_labelled = bool(row and row[0]) and not is_number(row[0]) and numbers[0] == 0
    return not is_labelled and (found == len(cells) or (found > 0 and is_number(row[0])))


def _is_column_numbers(row: list[str], cells: list[str]) -> bool:
    """Whether a row is the heading 0, 1, 2 that a table with no names is given."""
    names = [cell for cell in row if cell]
    is_count = any(names == [str(n + start) for n in range(len(names))] for start in (0, 1))
    has_fractions = not any(cell.lstrip("-").isdecimal() for cell in cells)
    return is_count and has_fractions and len(names) > 1


def _check_no_thousands(path: Path, cells: list[str]) -> None:
    marked = [cell for cell in cells if "," in cell]
    if (
        marked
        and len(marked) < len(cells)
        and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in marked)
    ):
        raise InputError(
            f"{path}: the comma in {marked[0]} may mark decimals or thousands. "
            "Export the numbers with no thousands separator."
        )
