"""Line plots as plain coordinates, for a template to draw in SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge.window import FloatArray

WIDTH, HEIGHT = 880, 150  # of the area inside the axes
COLUMNS = 440


@dataclass(frozen=True)
class Curve:
    style: str  # a class in the stylesheet
    x: FloatArray
    y: FloatArray


@dataclass(frozen=True)
class Mark:
    """A line across the plot."""

    style: str
    at: float
    label: str = ""


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    paths: list[tuple[str, str]]  # style and points
    x_ticks: list[Mark]
    y_ticks: list[Mark]
    x_marks: list[Mark]
    y_marks: list[Mark]


def plot(
    title: str,
    x_label: str,
    curves: Sequence[Curve],
    *,
    y_range: tuple[float, float] | None = None,
    x_marks: Sequence[Mark] = (),
    y_marks: Sequence[Mark] = (),
) -> Plot:
    x_low, x_high = _extent([curve.x for curve in curves])
    y_low, y_high = y_range or _extent([curve.y for curve in curves])

    def across(x: FloatArray | float) -> FloatArray:
        return np.asarray(np.interp(x, (x_low, x_high), (0, WIDTH)).round(1))

    def down(y: FloatArray | float) -> FloatArray:
        return np.asarray(np.interp(y, (y_low, y_high), (HEIGHT, 0)).round(1))

    def placed(marks: Sequence[Mark], place: Callable[[float], FloatArray]) -> list[Mark]:
        return [Mark(mark.style, float(place(mark.at)), mark.label) for mark in marks]

    paths = []
    for curve in curves:
        x, y = _thinned(curve)
        points = (f"{a:g},{b:g}" for a, b in zip(across(x), down(y), strict=True))
        paths.append((curve.style, " ".join(points)))
    return Plot(
        title,
        x_label,
        paths,
        placed(_ticks(x_low, x_high, 10), across),
        placed(_ticks(y_low, y_high, 5), down),
        placed([mark for mark in x_marks if x_low <= mark.at <= x_high], across),
        placed(y_marks, down),
    )


def _extent(values: Sequence[FloatArray]) -> tuple[float, float]:
    low, high = min(float(each.min()) for each in values), max(float(each.max()) for each in values)
    return (low, high) if high > low else (low - 1, high + 1)


def _thinned(curve: Curve) -> tuple[FloatArray, FloatArray]:
    """Each column keeps its lowest and highest point, so that no peak is lost."""
    if len(curve.x) <= 2 * COLUMNS:
        return curve.x, curve.y
    starts = np.unique(np.searchsorted(curve.x, np.linspace(curve.x[0], curve.x[-1], COLUMNS)))
    extremes = np.minimum.reduceat(curve.y, starts), np.maximum.reduceat(curve.y, starts)
    return curve.x[starts].repeat(2), np.column_stack(extremes).ravel()


def _ticks(low: float, high: float, most: int) -> list[Mark]:
    least_step = (high - low) / most
    decade = 10 ** math.floor(math.log10(least_step))
    step = next(k * decade for k in (1, 2, 5, 10) if k * decade >= least_step)
    numbers = range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)
    return [Mark("grid", n * step, f"{n * step:g}") for n in numbers]
