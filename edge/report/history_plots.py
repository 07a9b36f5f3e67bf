"""Levels by date with the events on them, and spectra by date as a waterfall."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np

from edge.diagnosis.baseline.reference import MARGIN_DB
from edge.diagnosis.states import ALARM_LEVEL, health_index
from edge.features.frequencies import SPEED_ERROR
from edge.features.orders import ORDERS
from edge.machine import Machine, SignalSpec
from edge.messages.event import Event
from edge.report.plots import COLOURS, EACH, INK, MUTED, Plot, Trace, dates, line, marks, plot
from edge.report.wording import event_title
from edge.storage.history.capture import Spectra
from edge.storage.history.levels import Levels
from edge.window import FloatArray

GAP_MS = 3 * 86_400_000  # no line is drawn over more, unless all readings are so far apart
MOST_MARKS = 200
MARKED_POINTS = 60
WATERFALL_COLUMNS = 400
DATE_AXIS = {"type": "date", "hoverformat": "%Y-%m-%d %H:%M UTC"}
SIGNS = {
    "rise_db": ("broadband rise", MUTED),
    "outer_race_db": ("outer race", COLOURS["outer_race"]),
    "inner_race_db": ("inner race", COLOURS["inner_race"]),
    "ball_db": ("ball", COLOURS["ball"]),
    "cage_db": ("cage", COLOURS["cage"]),
    "imbalance_db": ("1×", EACH[0]),
    "misalignment_db": ("2× and 3×", EACH[1]),
}


def trend_plots(levels: Sequence[Levels], events: Sequence[Event], machine: Machine) -> list[Plot]:
    """Only those that have any data."""
    table = _Table(levels)
    shown = event_marks(events)

    def by_date(title: str, unit: str, traces: list[Trace | None], **y: object) -> Plot | None:
        drawn = [each for each in traces if each]
        return plot(title, drawn + shown, DATE_AXIS, {"title": unit} | y) if drawn else None

    def of_signals(specs: Sequence[SignalSpec], key: str) -> list[Trace | None]:
        colours = {each.name: EACH[n % len(EACH)] for n, each in enumerate(machine.signals)}
        return [table.line(s.name, colours[s.name], "signals", s.name, key) for s in specs]

    names = table.names("components")
    indices = [
        table.line(c, EACH[n % len(EACH)], "components", c, "index") for n, c in enumerate(names)
    ]
    plots = [_with_limits(by_date("Health index", "", indices, range=[0, 112]), _INDEX_LIMITS)]
    for name in names:
        signs = [table.line(*SIGNS[key], "components", name, key) for key in SIGNS]
        scale = {"include": [0, 2 * MARGIN_DB]}  # so that a sound machine's scatter looks small
        plots.append(by_date(f"Signs at {name}", "dB over baseline", signs, autorangeoptions=scale))
    vibrations = machine.signals_of("vibration")
    velocity = by_date(
        "Velocity", "mm/s RMS", of_signals(vibrations, "velocity_mm_s"), rangemode="tozero"
    )
    tops = machine.iso.tops_mm_s if machine.iso else ()
    styles = (MUTED, COLOURS["warning"], COLOURS["alarm"])
    zones = list(zip(("zone B", "zone C", "zone D"), tops, styles, strict=False))
    plots.append(_with_limits(velocity, zones))
    for kind, unit in dict.fromkeys((each.kind, each.unit) for each in machine.signals):
        alike = [each for each in machine.signals if (each.kind, each.unit) == (kind, unit)]
        title = f"{kind.capitalize()} RMS"
        plots.append(by_date(title, unit, of_signals(alike, "rms"), rangemode="tozero"))
    plots.append(by_date("Kurtosis", "", of_signals(vibrations, "kurtosis"), rangemode="tozero"))
    rpms = np.array([each.rpm for each in table.levels])
    if np.ptp(rpms) > SPEED_ERROR * rpms.max():
        speed = table.line_of("motor", EACH[0], rpms)
        plots.append(by_date("Speed", "rpm", [speed], rangemode="tozero"))
    return [each for each in plots if each]


def _is_an_answer(command: Event) -> bool:
    """One that may show in the levels."""
    return command.result != "refused" and command.what != "fetch"


def event_marks(events: Sequence[Event]) -> list[Trace]:
    """The newest changes of state, and what people did."""
    groups = {
        "warning": (COLOURS["warning"], [e for e in events if e.what == "warning"]),
        "alarm": (COLOURS["alarm"], [e for e in events if e.what == "alarm"]),
        "command": (INK, [e for e in events if e.kind == "command" and _is_an_answer(e)]),
    }
    found = []
    for name, (colour, every) in groups.items():
        if chosen := every[-MOST_MARKS:]:
            hints = [textwrap.fill(f"{event_title(e)} {e.note}", 40) for e in chosen]
            labels = [each.what for each in chosen if each.kind == "command"]
            places = dates([each.ts_ms for each in chosen])
            found.append(marks(name, colour, places, hints, labels=labels, dash="dash"))
    return found


def waterfall_plots(
    spectra: Sequence[Spectra], spec: SignalSpec, top_order: float, most_rows: int
) -> list[Plot]:
    """Of too many, each few in a row are merged into their highest."""
    rows = sorted((e for e in spectra if spec.name in e.signals), key=lambda each: each.ts_ms)
    rows = list({each.ts_ms: each for each in rows}.values())
    envelopes = [(e.ts_ms, ORDERS, s.y) for e in rows if (s := e.signals[spec.name].envelope)]
    wholes = [(e.ts_ms, s.x, s.y) for e in rows if (s := e.signals[spec.name].spectrum)]
    plots = []
    if len(envelopes) > 1:
        trace = _heatmap(envelopes, min(top_order, float(ORDERS[-1])), most_rows)
        trace |= {"zmin": 0, "zmax": max(20, int(trace["z"].max()))}
        title = f"Envelope spectra of {spec.name}, dB over the floor"
        plots.append(plot(title, [trace], {"title": "order"}, DATE_AXIS, showlegend=False))
    if len(wholes) > 1:
        trace = _heatmap(wholes, float(wholes[-1][1][-1]), most_rows)
        trace |= {"zmin": float(np.percentile(trace["z"], 10)), "zmax": int(trace["z"].max())}
        title = f"Spectra of {spec.name}, dB re 1 {spec.unit} peak"
        plots.append(plot(title, [trace], {"title": "Hz"}, DATE_AXIS, showlegend=False))
    return plots


def _heatmap(
    rows: Sequence[tuple[int, FloatArray, FloatArray]], top: float, most_rows: int
) -> Trace:
    step = top / WATERFALL_COLUMNS
    centres = (np.arange(WATERFALL_COLUMNS) + 0.5) * step
    levels_db = np.empty((len(rows), WATERFALL_COLUMNS))
    for cells, (_, x, y) in zip(levels_db, rows, strict=True):
        cells[:] = np.interp(centres, x, y, left=y.min(), right=y.min())
        np.maximum.at(cells, (x[x < top] / step).astype(int).clip(max=len(cells) - 1), y[x < top])
    firsts = np.arange(0, len(rows), math.ceil(len(rows) / most_rows))
    return {
        "type": "heatmap",
        "x0": step / 2,
        "dx": step,
        "y": dates([rows[n][0] for n in firsts.tolist()]),
        "z": np.maximum.reduceat(levels_db, firsts).round().clip(-128, 127).astype(np.int8),
        "colorscale": "Viridis",
        "colorbar": {"thickness": 10, "xpad": 2, "outlinewidth": 0},
        "hovertemplate": "%{y}<br>%{x:.2f}: %{z} dB<extra></extra>",
    }


_INDEX_LIMITS = [
    ("warning", health_index(1), COLOURS["warning"]),
    ("alarm", health_index(ALARM_LEVEL), COLOURS["alarm"]),
]


def _with_limits(shown: Plot | None, limits: Sequence[tuple[str, float, str]]) -> Plot | None:
    if shown:
        shown.figure["layout"]["shapes"] = [
            {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": at, "y1": at}
            | {"line": {"color": colour, "width": 1, "dash": "dot"}}
            | {"label": {"text": name, "textposition": "start", "font": {"color": colour}}}
            for name, at, colour in limits
        ]
    return shown


class _Table:
    """Levels in the order of time, with a blank after each that a long gap follows."""

    def __init__(self, levels: Sequence[Levels]) -> None:
        self.levels = sorted(levels, key=lambda each: each.ts_ms)
        times_ms = np.array([each.ts_ms for each in self.levels])
        steps_ms = np.diff(times_ms)
        usual_ms = np.median(steps_ms) if len(steps_ms) else 0
        self._gaps = np.flatnonzero(steps_ms > max(GAP_MS, 5 * usual_ms)) + 1
        self._dates = dates(np.insert(times_ms, self._gaps, times_ms[self._gaps - 1] + 1))

    def names(self, group: str) -> list[str]:
        return list(dict.fromkeys(name for each in self.levels for name in getattr(each, group)))

    def line(self, label: str, colour: str, group: str, name: str, key: str) -> Trace | None:
        values = [getattr(each, group).get(name, {}).get(key, np.nan) for each in self.levels]
        return self.line_of(label, colour, np.array(values, dtype=np.float64))

    def line_of(self, label: str, colour: str, values: FloatArray) -> Trace | None:
        if np.isnan(values).all():
            return None
        mode = "lines+markers" if len(values) <= MARKED_POINTS else "lines"
        y = np.insert(values, self._gaps, np.nan)
        return line(label, colour, x=self._dates, y=y, mode=mode, marker={"size": 4})
