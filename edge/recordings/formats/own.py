"""Reads the recordings that Spallwatch itself writes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from edge.errors import InputError
from edge.recordings.formats.npy import member, stored_array
from edge.recordings.npz import Description, Part, array_name, description_text
from edge.recordings.recording import PIECE_SAMPLES, SAME_RATE, Channel, Piece, Recording


def open_own(path: Path) -> Recording:
    description = Description.model_validate_json(description_text(path))
    parts = description.parts
    if not parts:
        raise InputError(f"{path}: it holds no samples, as every transfer failed. Record again.")
    channels = [
        Channel(signal.name, rate_hz, signal.unit, delay_s=signal.delay_s)
        for signal, rate_hz in zip(description.signals, parts[0].rates_hz, strict=True)
    ]
    return Recording("Spallwatch", channels, partial(_read, path, parts), gaps_are_planned=True)


def _read(path: Path, parts: list[Part], chosen: Sequence[int]) -> Iterator[Piece]:
    with ExitStack() as stack:
        arrays = [stored_array(partial(member, path, array_name(index))) for index in chosen]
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


def _gaps_s(parts: list[Part]) -> Iterator[float | None]:
    yield None
    first = parts[0]
    for before, part in pairwise(parts):
        if part.continues and np.allclose(part.rates_hz, first.rates_hz, rtol=SAME_RATE):
            yield None
        else:
            first = part
            apart_s = (part.start_ms - before.start_ms) / 1000
            yield max(apart_s - before.samples[0] / before.rates_hz[0], 0)
