"""Our own recording format: an NPZ file with a JSON description and one array for each signal."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, model_validator

from edge.atomic import write_atomically
from edge.errors import InputError
from edge.machine import Machine
from edge.recordings.formats.npy import member, stored_array
from edge.recordings.recording import PIECE_SAMPLES, Channel, Piece, Recording
from edge.window import Flaw, Window

FORMAT_VERSION = 1
DESCRIPTION = "spallwatch.json"
MAX_DESCRIPTION_BYTES = 2**26
_SAME_RATE = 1e-3


class _Versioned(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    format_version: int


class _Signal(BaseModel):
    name: str
    kind: str
    unit: str


class _Part(BaseModel):
    """One window as it was written."""

    model_config = ConfigDict(allow_inf_nan=False)
    start_ms: int
    continues: bool
    samples: list[NonNegativeInt]
    rates_hz: list[PositiveFloat]
    rpm: float | None
    flaws: tuple[Flaw, ...]


class _Description(_Versioned):
    machine: str
    signals: list[_Signal]
    parts: list[_Part]

    @model_validator(mode="after")
    def _parts_cover_the_signals(self) -> Self:
        if any({len(p.samples), len(p.rates_hz)} != {len(self.signals)} for p in self.parts):
            raise ValueError("a part does not cover every signal")
        return self


def write_recording(path: Path, machine: Machine, windows: Sequence[Window]) -> None:
    """Windows whose transfer failed hold no samples, and become gaps."""
    _check_may_replace(path)
    names = [signal.name for signal in machine.signals]
    description = _Description(
        format_version=FORMAT_VERSION,
        machine=machine.name,
        signals=[_Signal(name=s.name, kind=s.kind, unit=s.unit) for s in machine.signals],
        parts=[
            _Part(
                start_ms=window.start_ms,
                continues=window.continues and index > 0 and bool(windows[index - 1].traces),
                samples=[len(window.traces[name].samples) for name in names],
                rates_hz=[window.traces[name].rate_hz for name in names],
                rpm=window.rpm,
                flaws=window.flaws,
            )
            for index, window in enumerate(windows)
            if window.traces
        ],
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(_entry(DESCRIPTION), description.model_dump_json())
        for index, name in enumerate(names):
            samples = [window.traces[name].samples for window in windows if window.traces]
            with archive.open(_entry(_array_name(index)), "w", force_zip64=True) as file:
                np.save(file, np.concatenate([np.empty(0), *samples]))
    write_atomically(path, content.getvalue())


def open_own(path: Path) -> Recording:
    text = _description_text(path)
    _check_version(path, text)
    description = _Description.model_validate_json(text)
    parts = description.parts
    if not parts:
        raise InputError(f"{path}: it holds no samples, as every transfer failed. Record again.")
    channels = [
        Channel(signal.name, rate_hz, signal.unit)
        for signal, rate_hz in zip(description.signals, parts[0].rates_hz, strict=True)
    ]
    return Recording("Spallwatch", channels, partial(_read, path, parts), gaps_are_planned=True)


def _read(path: Path, parts: list[_Part], chosen: Sequence[int]) -> Iterator[Piece]:
    with ExitStack() as stack:
        arrays = [stored_array(partial(member, path, _array_name(index))) for index in chosen]
        files = [stack.enter_context(array.open()) for array in arrays]
        for file, array in zip(files, arrays, strict=True):
            file.read(array.offset)
        for part, gap_s in zip(parts, _gaps_s(parts), strict=True):
            counts = np.array([part.samples[index] for index in chosen])
            pieces = int(counts.max()) // PIECE_SAMPLES + 1
            for number in range(pieces):
                sizes = counts * (number + 1) // pieces - counts * number // pieces
                samples = [
                    np.frombuffer(file.read(8 * size), "<f8", size).copy()
                    for file, size in zip(files, sizes.tolist(), strict=True)
                ]
                rates_hz = [part.rates_hz[index] for index in chosen]
                yield Piece(
                    samples, None if number else gap_s, None, rates_hz, part.rpm, part.flaws
                )


def _gaps_s(parts: list[_Part]) -> Iterator[float | None]:
    yield None
    first = parts[0]
    for before, part in pairwise(parts):
        if part.continues and np.allclose(part.rates_hz, first.rates_hz, rtol=_SAME_RATE):
            yield None
        else:
            first = part
            apart_s = (part.start_ms - before.start_ms) / 1000
            yield max(apart_s - before.samples[0] / before.rates_hz[0], 0)


def _array_name(index: int) -> str:
    return f"signal_{index + 1}.npy"


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # undated, so that the same samples give the same bytes
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry


def _description_text(path: Path) -> bytes:
    with member(path, DESCRIPTION) as file:
        return file.read(MAX_DESCRIPTION_BYTES)


def _check_version(path: Path, description: bytes) -> None:
    version = _Versioned.model_validate_json(description).format_version
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: a newer Spallwatch wrote it, in recording format {version}; this one knows "
            f"format {FORMAT_VERSION}. Upgrade Spallwatch."
        )


def _check_may_replace(path: Path) -> None:
    with suppress(OSError, KeyError, ValueError, zipfile.BadZipFile):  # absent, or not ours
        _check_version(path, _description_text(path))
