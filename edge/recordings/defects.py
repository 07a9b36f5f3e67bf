"""What is wrong with a recording's samples: holes, gaps and repeats."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge.recordings.recording import Piece
from edge.window import FloatArray

LARGEST_SAMPLE = 1e15  # loggers write numbers such as 9.9e37 for an overload
_PLACES_SHOWN = 5


def are_usable(samples: FloatArray) -> NDArray[np.bool_]:
    return np.abs(samples) < LARGEST_SAMPLE


def repeat_warning(samples: FloatArray) -> str | None:
    """A logger that polls faster than its sensor updates writes each value many times."""
    share = float(np.mean(samples[1:] == samples[:-1])) if len(samples) > 1 else 0
    # A machine at rest also repeats, but among very few values.
    if share < 0.9 or len(np.unique(samples)) <= 8:
        return None
    return f"{100 * share:.0f} % of its rows repeat the one before, so it is no waveform"


class Defects:
    """Notes where samples or time are missing, as the pieces go by."""

    def __init__(self, names: Sequence[str], gaps_are_planned: bool) -> None:
        self._names = names
        self._gaps_are_planned = gaps_are_planned
        self._samples_seen = [0] * len(names)
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = {}

    def note(self, piece: Piece) -> None:
        if piece.gap_s is not None and not self._gaps_are_planned:
            self._add("the time jumps", 1, [piece.place(0, self._samples_seen[0])])
        for n, samples in enumerate(piece.samples):
            if len(holes := np.flatnonzero(~are_usable(samples))):
                places = [piece.place(at, self._samples_seen[n]) for at in holes[:_PLACES_SHOWN]]
                self._add(f"{self._names[n]!r} is empty or not a number", len(holes), places)
            self._samples_seen[n] += len(samples)

    def warnings(self) -> list[str]:
        return [
            f"{what} at {', '.join(places)}"
            + (f" and {more} more" if (more := self._counts[what] - len(places)) else "")
            for what, places in self._places.items()
        ]

    def _add(self, what: str, count: int, places: list[str]) -> None:
        self._counts[what] += count
        self._places[what] = (self._places.get(what, []) + places)[:_PLACES_SHOWN]
