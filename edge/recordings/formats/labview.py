"""LabVIEW's two formats: TDMS through npTDMS, and LVM through lvm_read."""

import logging
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError
from edge.recordings.formats.arrays import MIN_SAMPLES, REAL_KINDS, Series, array_recording
from edge.recordings.formats.clock import (
    find_clock,
    rate_of_step,
    rounding_warning,
    split_at_gaps,
    stamp_s,
)
from edge.recordings.recording import (
    Channel,
    Piece,
    Recording,
    check_channel_count,
    check_fits_in_memory,
    spectrum_error,
)

_LEAD_IN_BYTES = 28
_BIG_ENDIAN_FLAG = 0x40
_LVM_BYTES_IN_MEMORY = 8  # for each byte of the file: lvm_read holds every cell as an object


def open_tdms(path: Path) -> Recording:
    from nptdms import TdmsFile
    from nptdms.log import log_manager

    log_manager.set_level(logging.CRITICAL)  # what it would log becomes our one message
    # Given a file and not a path, it ignores a .tdms_index beside it, which may be stale.
    with path.open("rb") as file:
        _check_segments_are_whole(file)
        tdms = TdmsFile.open(file)
        channels = [channel for group in tdms.groups() for channel in group.channels()]
        if not channels:
            raise EOFError("it holds no channel")
        check_channel_count(path, len(channels))
        names = [channel.name for channel in channels]
        series = [
            _tdms_series(path, each, is_name_shared=names.count(each.name) > 1)
            for each in channels
            if each.dtype.kind in REAL_KINDS and len(each) >= MIN_SAMPLES
        ]
    scalars = {key: value for key, value in tdms.properties.items() if type(value) in (int, float)}
    return array_recording(path, "TDMS", series, scalars)


def _check_segments_are_whole(file: BinaryIO) -> None:
    """npTDMS passes over a last segment that was cut short."""
    size, end = file.seek(0, os.SEEK_END), 0
    while end < size:
        file.seek(end)
        lead_in = file.read(_LEAD_IN_BYTES).ljust(_LEAD_IN_BYTES)
        order: Literal["big", "little"] = "big" if lead_in[4] & _BIG_ENDIAN_FLAG else "little"
        end += _LEAD_IN_BYTES + int.from_bytes(lead_in[12:20], order)
    if end > size:
        raise EOFError("its last segment is incomplete")
    file.seek(0)


def _tdms_series(path: Path, channel: Any, *, is_name_shared: bool) -> Series:
    from nptdms import TdmsFile

    properties = channel.properties
    if re.search(
        r"(?i)freq|hz", f"{properties.get('wf_xname')}{properties.get('wf_xunit_string')}"
    ):
        raise spectrum_error(path)
    step_s = properties.get("wf_increment", 0)
    rate_hz = _rate_hz(step_s, 1e-9 * step_s)

    def parts(size: int) -> Iterator[NDArray[Any]]:
        with path.open("rb") as file:
            stored = TdmsFile.open(file)[channel.group_name][channel.name]
            yield from _in_parts_of(size, (chunk[:] for chunk in stored.data_chunks()))

    name = f"{channel.group_name}.{channel.name}" if is_name_shared else channel.name
    unit = properties.get("unit_string") or properties.get("NI_UnitDescription")
    return Series(Channel(name, rate_hz, str(unit) if unit else None), len(channel), parts)


def _in_parts_of(size: int, chunks: Iterator[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    held: list[NDArray[Any]] = []
    count = 0
    for chunk in chunks:
        held.append(chunk)
        count += len(chunk)
        if count >= size:
            joined, count = np.concatenate(held), count % size
            *whole, rest = np.split(joined, range(size, len(joined) + 1, size))
            yield from whole
            held = [rest]
    if count:
        yield np.concatenate(held)


def open_lvm(path: Path) -> Recording:
    import lvm_read

    check_fits_in_memory(path, _LVM_BYTES_IN_MEMORY * path.stat().st_size)
    # Never lvm_read.read, which unpickles a cache that it finds beside the file.
    text = path.read_text(encoding="utf-8-sig", errors="replace").rstrip() + "\n"
    content = lvm_read.read_str(text)
    segments = [content[number] for number in range(content["Segments"])]
    first = segments[0]
    headings = first["Channel names"]
    columns = [n for n, name in enumerate(headings) if name not in ("X_Value", "Comment", "")]
    check_channel_count(path, len(columns))
    if any(each["Channel names"] != headings for each in segments):
        raise InputError(f"{path}: its segments hold different channels. Split the file.")
    if any(each not in ("Time", "") for each in first.get("X_Dimension", [])):
        raise spectrum_error(path)
    # With a time column for each channel, the header's cells stand over those columns.
    stride = 2 if content.get("X_Columns") == "Multi" else 1
    steps_s = first["Delta_X"][::stride]
    units = first.get("Y_Unit_Label", [])[::stride] + [None] * len(columns)
    step_cells = re.findall(r"^Delta_X\W(\d*[.,](\d+)(E[-+]?\d+)?)", text, re.MULTILINE)
    _, decimals, exponent = step_cells[0] if step_cells else ("", "0" * 15, "")
    error_s = 0.501 * 10.0 ** (int(exponent[1:] or 0) - len(decimals))
    has_one_clock = headings.count("X_Value") == 1
    clock = has_one_clock and find_clock("time s", first["data"][:, 0], may_be_unnamed=True)
    timed_hz = clock.rate_hz if clock else None
    channels = [
        Channel(headings[column], timed_hz or _rate_hz(steps_s[n], error_s), units[n] or None)
        for n, column in enumerate(columns)
    ]

    def read(chosen: Sequence[int]) -> Iterator[Piece]:
        wanted = [columns[index] for index in chosen] + [0] * bool(timed_hz)
        gaps_s = [None, *(_gap_s(*pair, channels[0].rate_hz) for pair in pairwise(segments))]
        for segment, gap_s in zip(segments, gaps_s, strict=True):
            piece = Piece([segment["data"][:, column] for column in wanted])
            parts = split_at_gaps(path, clock, [piece]) if clock and timed_hz else iter([piece])
            yield replace(next(parts), gap_s=gap_s)
            yield from parts

    warnings = [] if timed_hz else rounding_warning(steps_s[0], error_s)
    return Recording("LVM", channels, read, warnings)


def _rate_hz(step_s: float, error_s: float) -> float | None:
    # LabVIEW writes a step of 1 for a waveform that was given none.
    return rate_of_step(step_s, error_s) if 0 < step_s != 1 else None


def _gap_s(before: dict[str, Any], after: dict[str, Any], rate_hz: float | None) -> float | None:
    """None if either the segments' X0 or their times of day show that one follows the other."""
    if not rate_hz:
        return 0
    length_s = len(before["data"]) / rate_hz
    gaps_s = [start(after) - start(before) - length_s for start in (_x0_s, _time_of_day_s)]
    if any(abs(gap_s) <= 1 / rate_hz for gap_s in gaps_s):
        return None
    return max([0, *filter(math.isfinite, gaps_s)])


def _x0_s(segment: dict[str, Any]) -> float:
    return float(segment.get("X0", [math.nan])[0])


def _time_of_day_s(segment: dict[str, Any]) -> float:
    return stamp_s(segment.get("Time", [""])[0])
