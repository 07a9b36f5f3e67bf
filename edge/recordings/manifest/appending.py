"""Adding rows to a manifest, which a user may have edited."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from edge.errors import InputError
from edge.files import write_atomically
from edge.recordings.manifest.sheet import (
    Sheet,
    cell_text,
    column_names,
    guarded,
    read_table,
    unguarded,
)


def append_rows(
    path: Path, rows: Sequence[Mapping[str, object]], *, without: Collection[str] = ()
) -> None:
    """Makes or extends a manifest. Its order of columns and its separator are kept.

    So are its rows, but for those whose `file` is in `without`.
    """
    is_new = not path.exists() or not path.stat().st_size
    sheet = Sheet([["file"]], 0, ",") if is_new else read_table(path)
    if sheet.separator is None:
        raise InputError(f"{path}: rows cannot be added to a workbook. Save it as CSV UTF-8.")
    names = column_names(path, sheet)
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
