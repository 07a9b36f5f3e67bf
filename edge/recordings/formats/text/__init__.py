"""Delimited text, parsed a block of rows at a time."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.parallel import spread
from edge.recordings.cells import plain_number, split, stamp_s
from edge.recordings.formats.clock import Clock, Timing, find_clock, read_clock, stated_rate
from edge.recordings.formats.text.headings import Headings, Properties, find_headings
from edge.recordings.formats.text.layout import Layout, find_layout, unread
from edge.recordings.recording import (
    Channel,
    Piece,
    Recording,
    Watcher,
    open_unpacked,
    spectrum_error,
)
from edge.recordings.sense import (
    LEAST_ROWS,
    MOST_SOURCES,
    ONE_TO_A_COLUMN,
    SpreadRows,
    check_labels,
    check_turns,
    samples_of,
)
from edge.window import FloatArray

BLOCK_CHARACTERS = 2**20
MAX_ROW_CHARACTERS = 2**16
BYTES_PER_WORKER = 2**22  # less is parsed sooner than a worker starts
_ROWS_IN_PYTHON = 64
_SAMPLE_CHARACTERS = 2**13  # between the rows whose labels are checked
_TOTAL = re.compile(r"(?i)\W*(total|sum|gesamt|mean|av|min|max|rms|std|count|# )")


class _Block(NamedTuple):
    text: str  # whole rows
    is_first: bool
    is_last: bool


def open_text(path: Path, watch: Watcher | None = None) -> Recording:
    _check_is_text(path)
    lines = _rows(path, next(_blocks(path), _Block("", True, True)).text).split("\n")
    layout = find_layout(path, lines)
    lines = layout.tidy(lines)
    body = lines[len(layout.titles) :]
    beside = layout.beside(body)
    headings, properties = find_headings(path, layout, beside), Properties(layout, beside)
    warnings = unread(layout, lines)
    layout = replace(layout, numbers=sorted(layout.numbers + headings.failed))
    columns = sorted(layout.numbers + layout.stamps[:1])
    piece = _parse("\n".join(body), len(body), layout, columns)
    first = dict(zip(columns, piece.samples, strict=True))
    clocks = _find_clocks(path, layout, headings, properties, first)
    signals = [column for column in layout.numbers if column not in clocks]
    if not signals:
        raise InputError(f"{path}: it holds times but no samples. Export it with its channels.")
    run = samples_of(body)[0]
    check_sources = partial(_check_rows_are_of_one_source, path, layout, headings, signals, run)
    check_sources(body)  # first, as mixed sensors also upset the times
    pieces = partial(_pieces, path, layout, check_sources)
    timing = _first_pass(path, pieces, clocks, signals, watch)
    rate_hz, conflict = stated_rate(properties.numbers(), timing.rate_hz)
    names, units = (properties.per_signal(kind, len(signals)) for kind in ("source", "unit"))
    channels = [
        Channel(
            headings.names[column] or names[n] or f"channel {n + 1}",
            rate_hz,
            headings.units[column] or units[n] or None,
            uneven_rate_hz=timing.uneven_rate_hz,
        )
        for n, column in enumerate(signals)
    ]
    for channel, column in zip(channels, signals, strict=True):
        check_turns(path, channel.name, first[column])

    def read(chosen: Sequence[int]) -> Iterator[Piece]:
        return timing.split(pieces([signals[index] for index in chosen]))

    return Recording("text", channels, read, warnings, [*conflict, *timing.doubts])


def _first_pass(
    path: Path,
    pieces: Callable[[list[int]], Iterator[Piece]],
    clocks: dict[int, Clock],
    signals: list[int],
    watch: Watcher | None,
) -> Timing:
    """Reads the best clock to its end, as the rate and the gaps are known only then."""
    timer = max(clocks, key=lambda column: clocks[column].merit, default=None)
    if timer is None or not clocks[timer].runs:
        if watch:
            for piece in pieces(signals):
                watch(piece)
        return Timing()
    if not watch:
        return read_clock(path, clocks[timer], pieces([timer]))

    def times() -> Iterator[Piece]:
        for piece in pieces([timer, *signals]):
            watch(replace(piece, samples=piece.samples[1:]))
            yield piece

    timing = read_clock(path, clocks[timer], times())
    for sample, gap_s in timing.gaps_s.items():
        watch(Piece([], gap_s, np.array([timing.gap_rows[sample]])))
    return timing


def _check_rows_are_of_one_source(
    path: Path,
    layout: Layout,
    headings: Headings,
    signals: list[int],
    run: list[str],
    lines: list[str],
) -> None:
    """`run` holds the first rows, and `lines` are spread evenly over the file or its start."""

    def columns(sample: list[str]) -> Iterator[tuple[str, ...]]:
        rows = (split(line, layout.separator) for line in sample if layout.is_samples(line))
        return zip(*rows, strict=False)

    for n, cells in enumerate(zip(columns(run), columns(samples_of(lines)[1]), strict=False)):
        is_text = n not in layout.numbers + layout.stamps
        if is_text or (n in signals and len(signals) > 1):
            check_labels(path, "".join(headings.names[n : n + 1]), *cells, is_text=is_text)


def _check_no_series_follows(path: Path, layout: Layout, words: dict[int, str], end: int) -> None:
    """A second channel may stand under the first, below a heading of its own."""
    lengths = [after - before - 1 for before, after in pairwise([len(layout.titles), *words, end])]
    lengths = [each for each in lengths if each > 2]
    if len(lengths) < 2 or min(lengths) < max(LEAST_ROWS, max(lengths) - 2):
        return
    for row, line in words.items():
        if layout.is_new_heading(line):
            raise InputError(
                f"{path}, row {row}: {line.strip()[:40]!r} starts another series of the same "
                f"length, under the first. {ONE_TO_A_COLUMN}"
            )


def _find_clocks(
    path: Path,
    layout: Layout,
    headings: Headings,
    properties: Properties,
    first: dict[int, FloatArray],
) -> dict[int, Clock]:
    """`first` holds each column's first values."""
    clocks: dict[int, Clock] = {}
    for position, (column, values) in enumerate(first.items()):
        name, unit = headings.names[column], headings.units[column]
        name, unit = ("time", "s") if column in layout.stamps else (name, unit)
        is_leading = position == len(clocks) and column != max(first)
        if is_leading and not unit:
            unit = next(iter(properties.texts("time unit")), "")
        is_copy = any(np.array_equal(values, first[other]) for other in clocks)
        if clock := find_clock(name, unit, values, may_be_unnamed=is_leading or is_copy):
            if re.search(r"(?i)^freq|\bk?hz\b", f"{name} {unit}"):
                raise spectrum_error(path)
            clocks[column] = clock
    return clocks


def _check_is_text(path: Path) -> None:
    with open_unpacked(path) as file:
        start = file.read(512)
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f'{path}: the text is UTF-16. Save it as UTF-8 ("CSV UTF-8" in Excel).')
    if b"\0" in (start.rstrip(b"\0") or start):
        raise InputError(
            f"{path}: its format is not known, or its first bytes are lost. Export it as CSV "
            "in UTF-8, or as WAV, FLAC, MAT, NPY, NPZ, TDMS, LVM or UFF 58."
        )


def _blocks(path: Path) -> Iterator[_Block]:
    # Only headings can hold anything but ASCII, so a stray byte is no reason to refuse a file.
    with io.TextIOWrapper(open_unpacked(path), encoding="utf-8-sig", errors="replace") as file:
        following, is_first = file.read(BLOCK_CHARACTERS), True
        while following:
            text = following + file.readline(MAX_ROW_CHARACTERS)
            following = file.read(BLOCK_CHARACTERS)
            yield _Block(text, is_first, is_last=not following)
            is_first = False


def _rows(path: Path, text: str) -> str:
    # A power cut leaves zero bytes. They are dropped at the file's end, and elsewhere spoil a row.
    text = text.rstrip("\0\x1a")
    text = re.sub("\0+", "?", text) if "\0" in text else text
    at = 0
    while len(text) - at >= MAX_ROW_CHARACTERS:
        at = text.rfind("\n", at, at + MAX_ROW_CHARACTERS) + 1
        if not at:
            raise InputError(
                f"{path}: a row is over the limit of {MAX_ROW_CHARACTERS} characters. "
                "Export a row for each instant and a column for each channel."
            )
    return text.removesuffix("\n")


def _pieces(
    path: Path, layout: Layout, check_sources: Callable[[list[str]], None], columns: list[int]
) -> Iterator[Piece]:
    """A second sensor may begin anywhere, so the whole file is checked before its last piece."""

    def parse(block: _Block) -> Iterator[tuple[Piece, int, list[str], dict[int, str], bool]]:
        text = _rows(path, block.text)
        count = text.count("\n") + 1
        if block.is_first or block.is_last or layout.has_prefix:
            lines = layout.tidy(text.split("\n")[len(layout.titles) if block.is_first else 0 :])
            text = "\n".join(_without_footer(lines, layout) if block.is_last else lines)
            count = len(lines)
        piece = _parse(text, count, layout, columns)
        places = range(0, len(text), _SAMPLE_CHARACTERS)
        sample = [text[text.rfind("\n", 0, at) + 1 : text.find("\n", at)] for at in places]
        yield piece, count, sample, _rows_of_words(text, piece, layout), block.is_last

    first_row, sampled = len(layout.titles) + 1, SpreadRows()
    words: dict[int, str] = {}
    parsed = spread(parse, _blocks(path), path.stat().st_size // BYTES_PER_WORKER)
    for piece, count, sample, own_words, is_last in parsed:
        sampled.add(sample)
        words |= {first_row + row: line for row, line in own_words.items()}
        if is_last:
            check_sources(sampled.rows)
            _check_no_series_follows(path, layout, words, first_row + count)
        assert piece.rows is not None
        yield replace(piece, rows=first_row + piece.rows)
        first_row += count
        if is_last:  # if a logger is still writing, another worker may have seen a longer file
            return


def _rows_of_words(text: str, piece: Piece, layout: Layout) -> dict[int, str]:
    """Returns the first lines that hold no sample and no time, by their number in the text."""
    assert piece.rows is not None
    rows = piece.rows[np.isnan(piece.samples[0])][:MOST_SOURCES].tolist()
    lines = text.split("\n") if rows else []
    parsed = {row: _parse(lines[row], 1, layout, layout.numbers + layout.stamps) for row in rows}
    return {row: lines[row] for row in rows if np.isnan(parsed[row].samples).all()}


def _without_footer(lines: list[str], layout: Layout) -> list[str]:
    """A footer that may be samples becomes a row that cannot be read, and so is reported."""
    footer = list(takewhile(layout.is_footer, reversed(lines)))[::-1]
    return lines[: len(lines) - len(footer)] + [
        "?" if layout.resembles_samples(line) and not _TOTAL.match(line) else "" for line in footer
    ]


def _parse(text: str, count: int, layout: Layout, columns: list[int]) -> Piece:
    """The text has `count` lines, and the piece's `rows` number them from 0."""
    text = _with_points(text, layout.separator) if layout.decimal_comma else text
    table, kept = _table(text, count, layout, columns)
    return Piece(list(table.T.copy()), rows=kept)


def _with_points(text: str, separator: str | None) -> str:
    if separator != ",":
        return text.replace(",", ".")
    return re.sub(r'"([^",\n]*),([^",\n]*)"(?=,|$)', r"\1.\2", text, flags=re.MULTILINE)


def _table(
    text: str, count: int, layout: Layout, columns: list[int]
) -> tuple[FloatArray, NDArray[np.intp]]:
    """The numbers, and which of the text's `count` lines they came from.

    NumPy parses clean rows. Where it meets others, halving finds them, so that only a few rows
    around each are parsed in Python.
    """
    stamps: dict[int | str, Callable[[str], float]] = {
        n: stamp_s for n in columns if n in layout.stamps
    }
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # of empty rows
        table = np.loadtxt(
            io.StringIO(text),
            delimiter=layout.separator,
            usecols=columns,
            converters=stamps or None,
            comments=None,
            encoding="utf-8",  # or NumPy 1 hands the converters bytes
            quotechar='"',
            ndmin=2,
        )
        kept = np.arange(count)
        if len(table) < len(kept):
            kept = np.flatnonzero([bool(line.strip()) for line in text.split("\n")])
        if len(table) == len(kept):
            return table, kept
    if count > _ROWS_IN_PYTHON:
        cut = max(text.rfind("\n", 0, len(text) // 2), text.find("\n"))
        above = text.count("\n", 0, cut + 1)
        top, top_kept = _table(text[:cut], above, layout, columns)
        end, end_kept = _table(text[cut + 1 :], count - above, layout, columns)
        return np.concatenate([top, end]), np.concatenate([top_kept, above + end_kept])
    rows = {n: _untidy_row(line, layout, columns) for n, line in enumerate(text.split("\n"))}
    filled = {n: row for n, row in rows.items() if row}
    return np.array(list(filled.values())).reshape(-1, len(columns)), np.array(list(filled), int)


def _untidy_row(line: str, layout: Layout, columns: list[int]) -> list[float] | None:
    cells = split(line, layout.separator)
    if not any(cells) or cells[0].startswith("# "):
        return None
    # Where spaces separate the cells, a short row does not show which one is missing.
    if layout.separator is None and len(cells) < layout.width:
        return [math.nan] * len(columns)
    cells += [""] * layout.width
    return [stamp_s(cells[n]) if n in layout.stamps else plain_number(cells[n]) for n in columns]
