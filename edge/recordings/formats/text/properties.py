"""Settings such as "Sample rate: 20 kHz", above a text recording's samples or beside them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from edge.recordings.formats.text.layout import Layout, is_number
from edge.recordings.manifest.cells import parse_number
from edge.recordings.units import is_unit

_NUMBER_SETTING = re.compile(r"(\D+?)[\s:=]+(\d[\d.,']*(?:[eE][-+]?\d+)?)\s*(\D*)")
# A number ends a setting, unless its unit follows.
_BETWEEN_SETTINGS = re.compile(
    r"(?i)(?<=\d)\t(?!(k?hz|[kmµun]?(sa?/|sp)?s(ec)?)\b)|\t\t|\t(?=[^\t]*=)|[,;]\s"
)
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
    return [" ".join(values)] * is_unit(" ".join(values))


def is_unit_of_all(row: list[str]) -> bool:
    """Whether it is a title row such as "Unit: m/s2"."""
    return len(_values("unit", " ".join(row).strip()[:200])) == 1
