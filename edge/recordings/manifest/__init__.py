"""Manifests: tables that list recordings and what is known of each."""

import csv
import io
import logging
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from edge.atomic import write_atomically
from edge.errors import InputError
from edge.recordings.manifest.cells import condition_name, is_empty, parse_number, parse_time_ms
from edge.recordings.manifest.paths import locator
from edge.recordings.manifest.sheet import (
    Sheet,
    cell_text,
    guarded,
    read_sheet,
    text_start,
    unguarded,
)
from edge.recordings.recording import first_bytes, reading

log = logging.getLogger(__name__)

COLUMNS = (
    *("file", "condition", "severity", "bearing", "rpm"),
    *("sample_rate_hz", "channels", "start_s", "end_s", "time"),
)
# Without one of these, a row would be read wrongly with no sign of it.
_DECISIVE = ("condition", "sample_rate_hz", "channels", "start_s", "end_s")
_OTHER_SPELLINGS = {
    **dict.fromkeys(("filename", "file_name", "path", "file_path"), "file"),
    **dict.fromkeys(("sample_rate", "sampling_rate", "sampling_rate_hz", "fs"), "sample_rate_hz"),
    "channel": "channels",
    "speed_rpm": "rpm",
}

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    file: str  # as the manifest spells it
    path: Path
    place: str  # for messages: "all.csv, row 3"
    condition: str | None = None
    severity: float | None = None
    bearing: str | None = None
    rpm: float | None = None
    sample_rate_hz: float | None = None
    channels: tuple[str, ...] | None = None
    start_s: float | None = None
    end_s: float | None = None
    time_ms: int | None = None
    columns: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def is_listed(self) -> bool:
        """False for a file that was named on the command line."""
        return self.place not in (self.file, str(self.path))

    @property
    def label(self) -> str:
        """Its place and its file, for messages."""
        return f"{self.place} ({self.file})" if self.is_listed else self.place


def is_manifest(path: Path) -> bool:
    """Whether a file lists recordings rather than being one."""
    with reading(path):
        start = first_bytes(path, 2**16)
    if start.startswith(b"PK"):
        return path.suffix.lower() in (".xlsx", ".xlsm")
    sheet = text_start(start.decode("utf-8-sig", "replace"), _header_score)
    if sheet is None:
        return False
    # A recording may have a title row that starts with "File", but numbers follow it.
    below = [row for row in sheet.rows[sheet.header + 1 :] if any(row)]
    numeric = [row for row in below if re.fullmatch(r"[-+\d\s.,;:/|eETZ]*", "".join(row))]
    width = len(sheet.rows[sheet.header])
    has_rows_of_its_own = bool(below) and all(len(row) == width for row in below)
    is_plain_table = sheet.header == 0 and has_rows_of_its_own and _header_score(sheet.rows[0]) > 10
    return is_plain_table or 2 * len(numeric) <= len(below)


def read_manifest(path: Path) -> list[Row]:
    sheet = _read(path)
    _check_spelling(path, _column_names(path, sheet))
    locate = locator(path.parent)
    rows = [_row(locate, place, cells, sheet.separator) for place, cells in _cells(path, sheet)]
    if not rows:
        raise InputError(f"{path}: it lists no recordings. Add a row for each under the header.")
    _check_paths_differ(rows)
    return _spelt_alike(_spelt_alike(rows, "condition"), "bearing")


def append_rows(
    path: Path, rows: Sequence[Mapping[str, object]], *, without: Collection[str] = ()
) -> None:
    """Makes or extends a manifest. Its order of columns and its separator are kept.

    So are its rows, but for those whose `file` is in `without`.
    """
    is_new = not path.exists() or not path.stat().st_size
    sheet = Sheet([["file"]], 0, ",") if is_new else _read(path)
    if sheet.separator is None:
        raise InputError(f"{path}: rows cannot be added to a workbook. Save it as CSV UTF-8.")
    names = _column_names(path, sheet)
    at = names.index("file")
    table = [cells for cells in sheet.rows if unguarded("".join(cells[at : at + 1])) not in without]
    added = [name for name in dict.fromkeys(n for row in rows for n in row) if name not in names]
    if added:
        width = max(map(len, table[sheet.header :]))
        for cells in filter(None, table[sheet.header :]):
            cells += [""] * (width - len(cells))
            cells += map(guarded, added) if cells is table[sheet.header] else [""] * len(added)
        names += [""] * (width - len(names)) + added
    table += [[_written(row.get(name), sheet.separator) for name in names] for row in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=sheet.separator).writerows(table)
    # Excel reads UTF-8 only after a byte-order mark.
    content = text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")
    write_atomically(path.resolve(), content)


def _written(value: object, separator: str) -> str:
    if isinstance(value, Path):  # reading trims a cell's spaces, and takes ~ for a home
        value = re.sub(r"(?<=\s)\Z", "/", re.sub(r"^(?=[\s~])", "./", value.as_posix()))
    if isinstance(value, float):  # spreadsheets that part cells with ; use decimal commas
        return cell_text(value).replace(".", "," if separator == ";" else ".")
    return cell_text(value) if isinstance(value, int) else guarded(cell_text(value).strip())


def _read(path: Path) -> Sheet:
    sheet = read_sheet(path, _header_score)
    if sheet is None or "file" not in _column_names(path, sheet):
        raise InputError(
            f"{path}: it has no `file` column, so it is no manifest. "
            "Head the column of recordings' paths `file`."
        )
    return sheet


def _words(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.casefold()))


def _header_score(cells: list[str]) -> int:
    known = {_OTHER_SPELLINGS.get(name, name) for name in map(_words, cells)} & set(COLUMNS)
    if "file" in known:
        return 9 + len(known)
    return len(known) if "condition" in known and len(known) > 1 else 0


def _column_names(path: Path, sheet: Sheet) -> list[str]:
    header = sheet.rows[sheet.header]
    words = [_words(cell) for cell in header]
    names: list[str] = []
    for cell, word in zip(header, words, strict=True):
        usual = _OTHER_SPELLINGS.get(word)
        name = usual if usual and usual not in words + names else word
        name = name if name in COLUMNS else unguarded(cell).lower()
        if name and name in names:
            raise InputError(
                f"{path}, row {sheet.header + 1}: two columns are called `{name}`. Rename one."
            )
        names.append(name)
    return names


def _cells(path: Path, sheet: Sheet) -> Iterator[tuple[str, dict[str, str]]]:
    names, header = _column_names(path, sheet), sheet.rows[sheet.header]
    for number, row in enumerate(sheet.rows[sheet.header + 1 :], sheet.header + 2):
        place, cells = f"{path}, row {number}", [unguarded(cell) for cell in row]
        if not any(cells) or row == header or row[0].startswith("# "):
            continue
        if sheet.separator and any(cells[len(names) :]):
            raise InputError(
                f"{place}: it has more cells than the header. Name every column, and put quotes "
                f"around a cell that holds {sheet.separator!r}."
            )
        cells += [""] * (len(names) - len(cells))
        # Taken for a bearing's name, "?" would pass for one that training has not seen.
        for n, (name, typed) in enumerate(zip(names, row, strict=False)):
            if name == "bearing" and is_empty(typed.strip()):
                cells[n] = ""
        yield place, {name: cell for name, cell in zip(names, cells, strict=False) if name}


def _row(
    locate: Callable[[str], Path], place: str, cells: dict[str, str], separator: str | None
) -> Row:
    def parsed(name: str, parse: Callable[[str], T]) -> T | None:
        cell = cells.get(name, "")
        try:
            return None if is_empty(cell) else parse(cell)
        except ValueError as error:
            raise InputError(f"{place}: `{name}` {cell!r} {error}.") from error

    def number(cell: str, unit: str = "", *, may_be_zero: bool = True) -> float:
        digits = cell.lower().removesuffix(unit).strip()
        value = parse_number(digits, separator=separator, may_be_thousands=unit in ("rpm", "hz"))
        if value < 0 or (value == 0 and not may_be_zero):
            least = "0 or more" if may_be_zero else "above 0"
            raise ValueError(f"must be {least}. Correct it, or leave it empty")
        return value

    if not cells["file"] or "\0" in cells["file"]:
        raise InputError(f"{place}: `file` holds no path. Name a recording, or delete the row.")
    row = Row(
        file=cells["file"],
        path=locate(cells["file"]),
        place=place,
        condition=parsed("condition", condition_name),
        severity=parsed("severity", number),
        bearing=cells.get("bearing") or None,
        rpm=parsed("rpm", partial(number, unit="rpm")),
        sample_rate_hz=parsed("sample_rate_hz", partial(number, unit="hz", may_be_zero=False)),
        channels=parsed("channels", lambda cell: tuple(map(str.strip, cell.split("|")))),
        start_s=parsed("start_s", partial(number, unit="s")),
        end_s=parsed("end_s", partial(number, unit="s", may_be_zero=False)),
        time_ms=parsed("time", parse_time_ms),
        columns=cells,
    )
    if row.end_s is not None and row.end_s <= (row.start_s or 0):
        raise InputError(f"{place}: `end_s` must come after `start_s`. Correct one of them.")
    return row


def _check_spelling(path: Path, names: Sequence[str]) -> None:
    for missing in (each for each in COLUMNS if each not in names):
        for name in get_close_matches(missing, set(names) - set(COLUMNS), cutoff=0.8):
            slip = f"{path}: column `{name}` is not read. Did you mean `{missing}`?"
            if missing in _DECISIVE:
                raise InputError(f"{slip} If not, give it a name that is less like that.")
            log.warning("%s", slip)


def _spelt_alike(rows: list[Row], column: str) -> list[Row]:
    """`B1` and `b1` are one bearing, or a split would put it on both sides."""
    firsts: dict[tuple[str, ...], str] = {}
    for number, row in enumerate(rows):
        name = getattr(row, column)
        if name and (first := firsts.setdefault(_plain(name), name)) != name:
            spelling: dict[str, Any] = {column: first}
            rows[number] = replace(row, columns={**row.columns, **spelling}, **spelling)
    return rows


def _plain(name: str) -> tuple[str, ...]:
    return tuple(name.casefold().replace("_", " ").split())


def _check_paths_differ(rows: list[Row]) -> None:
    first_at: dict[Path, Row] = {}
    for row in rows:
        if PureWindowsPath(row.file).drive:
            first = first_at.setdefault(row.path, row)
            if PureWindowsPath(first.file) != PureWindowsPath(row.file):
                raise InputError(
                    f"{row.place}: {row.file} and {first.file} both lead to {row.path} here. "
                    "Write their paths relative to the manifest."
                )
