"""WAV files. Integers are read as a fraction of full scale, and floats as they are."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from edge.recordings.formats.arrays import Series, side_by_side
from edge.recordings.formats.npy import StoredArray
from edge.recordings.recording import PIECE_SAMPLES, Channel, Piece, Recording, check_channel_count

_UNKNOWN_SIZE = 0x7FFF0000  # a recorder that writes to a pipe states this size or more


def open_wav(path: Path) -> Recording:
    from scipy.io import wavfile

    _check_is_whole(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # of chunks that hold no samples
            rate_hz, mapped = wavfile.read(path, mmap=True)
    except ValueError:  # SciPy maps neither 24-bit nor compressed samples
        return _open_with_soundfile(path)
    # Only the layout is taken from the map: pages read through it would stay in memory.
    array = StoredArray(lambda: path.open("rb"), mapped.offset, mapped.dtype, mapped.shape)
    length, width = len(mapped), int(np.prod(mapped.shape[1:]))
    channels = _channels(path, width, rate_hz)
    full_scale = 1 if array.dtype.kind == "f" else 2 ** (8 * array.dtype.itemsize - 1)
    zero = full_scale if array.dtype.kind == "u" else 0

    def read(chosen: Sequence[int]) -> Iterator[Piece]:
        series = [
            Series(channels[n], length, partial(array.parts, column=n, width=width, length=length))
            for n in chosen
        ]
        for piece in side_by_side(series):
            yield Piece([(samples - zero) / full_scale for samples in piece.samples])

    return Recording("WAV", channels, read)


def _open_with_soundfile(path: Path) -> Recording:
    import soundfile

    info = soundfile.info(path)

    def read(chosen: Sequence[int]) -> Iterator[Piece]:
        with soundfile.SoundFile(path) as file:
            while len(block := file.read(PIECE_SAMPLES, always_2d=True)):
                yield Piece([block[:, index].copy() for index in chosen])

    return Recording("WAV", _channels(path, info.channels, info.samplerate), read)


def _channels(path: Path, count: int, rate_hz: float) -> list[Channel]:
    check_channel_count(path, count)
    return [Channel(f"channel {n + 1}", float(rate_hz) or None) for n in range(count)]


def _check_is_whole(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(8)
    stated = int.from_bytes(start[4:], "big" if start.startswith(b"RIFX") else "little")
    if path.stat().st_size < stated < _UNKNOWN_SIZE:
        raise EOFError(f"{path.stat().st_size} of {stated + 8} bytes are there")
