"""What all figures share. A figure is a plain dict that Plotly takes, with NumPy arrays in it."""

import base64
import html
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Trace = dict[str, Any]

INK, MUTED, RULE = "#1c2430", "#5d6876", "#e6e9ed"
NOW, BASELINE = "#1a5fb4", "#a3abb6"
COLOURS = {
    "outer_race": "#c4420a",
    "inner_race": "#7a3db8",
    "ball": "#00806b",
    "cage": "#8a6d00",
    "warning": "#c77700",
    "alarm": "#c01c28",
}
OVER_MARKS = {"overlaying": "y2", "tickmode": "auto", "showgrid": True}
DASHES = {"dot": "1px,3px", "dash": "5px,3px"}
EACH = (NOW, "#00806b", "#7a3db8", "#c4420a", "#8a6d00", "#b0306a", "#3b8ea5", MUTED)
KINDS = {"datetime64[ms]": ("date", "<f8"), "int8": ("byte", "i1")}


@dataclass(frozen=True)
class Plot:
    title: str  # plain text, for the page to show
    figure: dict[str, Any]


def text(plain: str) -> str:
    """Plotly reads tags and links in every label."""
    return html.escape(plain, quote=False)


def dates(times_ms: Sequence[int] | NDArray[Any]) -> NDArray[np.datetime64]:
    return np.asarray(times_ms, dtype=np.int64).astype("datetime64[ms]")


def line(name: str, colour: str, **data: Any) -> Trace:
    style = {"color": colour, "width": 1.2}
    return {"type": "scatter", "mode": "lines", "name": text(name), "line": style} | data


def marks(
    name: str,
    colour: str,
    places: Sequence[float] | NDArray[Any],
    hints: Sequence[str],
    *,
    labels: Sequence[str] = (),
    height: float = 0.9,
    dash: Literal["dot", "dash"] = "dot",
) -> Trace:
    """Upright lines, which the legend turns on and off. The cursor shows each one's hint."""
    labels = [*labels, *[""] * (len(places) - len(labels))]
    return line(
        name,
        colour,
        x=np.repeat(np.asarray(places), 3),
        y=np.tile([0, height, np.nan], len(places)),
        yaxis="y2",
        mode="lines+text",
        line={"color": colour, "width": 1, "dash": DASHES[dash]},
        text=[each for label in labels for each in ("", text(label), "")],
        textposition="top center",
        textfont={"color": colour, "size": 10},
        hovertext=[text(hint).replace("\n", "<br>") for hint in hints for _ in range(3)],
        hoverinfo="text+x",
    )


def plot(
    title: str, traces: Sequence[Trace], x: dict[str, Any], y: dict[str, Any], **layout: Any
) -> Plot:
    """`x` and `y` are the axes' own settings; a `title` there is plain text."""

    has_marks = any(each.get("yaxis") == "y2" for each in traces)

    def axis(own: dict[str, Any]) -> dict[str, Any]:
        cursor = {"showspikes": True, "spikethickness": 1, "spikemode": "across"}
        usual = {"gridcolor": RULE, "zeroline": False, "automargin": True, "spikecolor": MUTED}
        label = {"text": text(own.get("title", "")), "standoff": 4}
        return usual | cursor | own | {"title": label}

    usual = {
        "xaxis": axis(x),
        # Marks go behind the curves, whose peaks they would hide.
        "yaxis": axis(y) | OVER_MARKS if has_marks else axis(y),
        "yaxis2": {"range": [0, 1], "visible": False, "fixedrange": True},
        "margin": {"l": 52, "r": 12, "t": 8, "b": 36},
        "font": {"family": "system-ui, sans-serif", "size": 11, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemwidth": 30},
        "showlegend": True,
        "hovermode": "closest",
        "hoverlabel": {"namelength": -1},
    }
    return Plot(title, {"data": list(traces), "layout": usual | layout})


class Packer:
    """Figures as JSON for plots.js, with each array once however many figures share it."""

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
