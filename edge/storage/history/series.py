"""Evenly spaced values, packed into one or two bytes each."""

import base64
import math
from typing import Literal, Self

import numpy as np

from edge.diagnosis.stored import Stored
from edge.window import FloatArray


class Series(Stored):
    start: float
    step: float
    low: float
    high: float
    width: Literal[1, 2]  # bytes for each value
    codes: str  # base64 of unsigned little-endian integers, which span `low` to `high`

    @classmethod
    def of(cls, values: FloatArray, start: float, step: float, width: Literal[1, 2] = 1) -> Self:
        low, high = float(values.min()), float(values.max())
        shares = (values - low) / (high - low or 1)
        codes = np.rint(shares * (256**width - 1)).astype(f"<u{width}")
        packed = base64.b64encode(codes.tobytes()).decode()
        return cls(start=start, step=step, low=low, high=high, width=width, codes=packed)

    @classmethod
    def of_peaks(
        cls, values: FloatArray, start: float, step: float, most: int, width: Literal[1, 2] = 1
    ) -> Self:
        """Of too many values, each few are merged into their highest, so that no line is lost."""
        merged = math.ceil(len(values) / most)
        peaks = np.maximum.reduceat(values, np.arange(0, len(values), merged))
        return cls.of(peaks, start + step * (merged - 1) / 2, step * merged, width)

    @property
    def y(self) -> FloatArray:
        codes = np.frombuffer(base64.b64decode(self.codes), dtype=f"<u{self.width}")
        return np.asarray(self.low + codes * ((self.high - self.low) / (256**self.width - 1)))

    @property
    def x(self) -> FloatArray:
        return self.start + self.step * np.arange(len(self.y), dtype=np.float64)
