"""What every format's reader gives: channels, and their samples a piece at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.errors import InputError, missing_extra
from edge.window import Flaw, FloatArray

MAX_CHANNELS = 1024
MAX_VARIABLES = 2**14
MAX_NESTING = 16
MAX_WHOLE_BYTES = 2**31  # for formats that cannot be read in pieces
PIECE_SAMPLES = 2**16
SAME_RATE = 1e-3


@dataclass(frozen=True)
class Channel:
    name: str
    rate_hz: float | None = None
    unit: str | None = None  # as the file spells it
    length: int | None = None  # in formats where each channel has its own
    uneven_rate_hz: float | None = None  # of times too uneven to show whether samples are lost
    variable: str = ""  # where it lies in the file, if it is called something else
    delay_s: float = 0  # behind the other channels


@dataclass(frozen=True)
class Piece:
    samples: Sequence[FloatArray]  # one array for each chosen channel; NaN where one is missing
    gap_s: float | None = None  # time lost before it; None if it follows on from the last piece
    rows: NDArray[np.intp] | None = None  # each sample's row in a text file
    rates_hz: Sequence[float] | None = None  # where the rates were measured anew after each gap
    rpm: float | None = None
    flaws: tuple[Flaw, ...] = ()

    def place(self, index: int, samples_before: int) -> str:
        if self.rows is None:
            return f"sample {samples_before + index + 1}"
        return f"row {self.rows[index]}"


@dataclass(frozen=True)
class Recording:
    format: str
    channels: Sequence[Channel]
    read: Callable[[Sequence[int]], Iterator[Piece]]  # takes positions in `channels`
    warnings: Sequence[str] = ()
    rate_doubts: Sequence[str] = ()  # warnings that a rate from the user settles
    gaps_are_planned: bool = False


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a format's library raises into one message."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise missing_extra(f"{path}: reading this file", "formats", error) from error
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except Exception as error:  # on damaged bytes, these libraries raise errors of every kind
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(
            f"{path}: the file is damaged or cut short ({cause}). Copy or export it again."
        ) from error


def check_channel_count(path: Path, count: int) -> None:
    if count > MAX_CHANNELS:
        raise InputError(
            f"{path}: {count} channels are over the limit of {MAX_CHANNELS}. "
            "Export only those that you need, one to a column."
        )


def check_fits_in_memory(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_WHOLE_BYTES:
        raise InputError(
            f"{path}: this format is read whole, and it needs more than the "
            f"limit of {MAX_WHOLE_BYTES // 2**30} GiB. Split the file, or export it as WAV or CSV."
        )


def first_bytes(path: Path, count: int) -> bytes:
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: it is a folder, pipe or device. Give the path of a file.")
    with path.open("rb") as file:
        return file.read(count)


def spectrum_error(path: Path) -> InputError:
    return InputError(f"{path}: it holds a spectrum, not a waveform. Export the time signal.")


def check_nesting(path: Path, depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(
            f"{path}: its variables are nested over {MAX_NESTING} deep, the limit. "
            "Save the channels as plain variables."
        )


def check_variable_count(path: Path, count: int) -> None:
    if count > MAX_VARIABLES:
        raise InputError(
            f"{path}: it holds over {MAX_VARIABLES} variables, the limit. "
            "Save only those that you need."
        )
