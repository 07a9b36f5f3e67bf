"""A manifest's header: where it is, and which column is which."""

import logging
import re
from difflib import get_close_matches
from pathlib import Path

from edge.errors import InputError
from edge.recordings.manifest.sheet import Sheet, read_sheet, unguarded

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
# As other tools name them. A column of `end` may hold "drive" and "fan", so numbers must follow.
_TIME = r"(_?time)?(_(s|sec|secs|seconds|ms|min))?"
_LOOKALIKES = {
    "start_s": f"(start|begin){_TIME}",
    "end_s": f"(end|stop){_TIME}",
    "sample_rate_hz": "(sampl[a-z]*_?(rate|freq[a-z]*)|fs)(_k?hz)?",
}


def read_table(path: Path) -> Sheet:
    sheet = read_sheet(path, header_score)
    if sheet is None or "file" not in column_names(path, sheet):
        raise InputError(
            f"{path}: it has no `file` column, so it is no manifest. "
            "Head the column of recordings' paths `file`."
        )
    return sheet


def _words(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.casefold()))


def header_score(cells: list[str]) -> int:
    known = {_OTHER_SPELLINGS.get(name, name) for name in map(_words, cells)} & set(COLUMNS)
    if "file" in known:
        return 9 + len(known)
    return len(known) if "condition" in known and len(known) > 1 else 0


def column_names(path: Path, sheet: Sheet) -> list[str]:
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


def check_spelling(path: Path, sheet: Sheet) -> None:
    names = column_names(path, sheet)
    unread = {_words(name): name for name in names if name and name not in COLUMNS}
    for missing in (each for each in COLUMNS if each not in names):
        slips = get_close_matches(missing, unread, cutoff=0.8) + [
            words
            for words, name in unread.items()
            if re.fullmatch(_LOOKALIKES.get(missing, missing), words)
            and _holds_a_number(sheet, names.index(name))
        ]
        for words in slips:
            slip = f"{path}: column `{unread[words]}` is not read. Did you mean `{missing}`?"
            if missing in _DECISIVE:
                raise InputError(f"{slip} If not, give it a name that is less like that.")
            log.warning("%s", slip)


def _holds_a_number(sheet: Sheet, column: int) -> bool:
    cells = (cell for row in sheet.rows[sheet.header + 1 :] for cell in row[column : column + 1])
    return any(re.fullmatch(r"\s*\d+([.,]\d+)?[ a-zA-Z]*", cell) for cell in cells)
