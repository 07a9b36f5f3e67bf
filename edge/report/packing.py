"""Figures as JSON for a page, with each array once however many share it. plots.js unpacks it."""

import base64
import json
from typing import Any

from numpy.typing import NDArray

from edge.report.plots import Plot

KINDS = {"datetime64[ms]": ("date", "<f8"), "int8": ("byte", "i1")}


class Packer:
    def __init__(self) -> None:
        self.figures: list[Any] = []
        self.arrays: list[dict[str, Any]] = []
        self.size_bytes = 0
        self._places: dict[tuple[str, tuple[int, ...], bytes], int] = {}

    def add(self, plot: Plot) -> int:
        """Gives the number by which the page knows it."""
        packed = json.dumps(plot.figure, default=self._place_of)
        self.size_bytes += len(packed)
        self.figures.append(json.loads(packed))
        return len(self.figures) - 1

    def _place_of(self, array: NDArray[Any]) -> dict[str, int]:
        kind, stored_as = KINDS.get(array.dtype.name, ("float", "<f4"))
        content = array.astype(stored_as).tobytes()
        key = kind, array.shape, content
        if key not in self._places:
            self._places[key] = len(self.arrays)
            encoded = base64.b64encode(content).decode()
            self.arrays.append({"kind": kind, "shape": array.shape, "base64": encoded})
            self.size_bytes += len(encoded)
        return {"array": self._places[key]}
