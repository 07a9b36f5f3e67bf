"""One signal's waveform and spectra over the baseline's, with marks at the defect frequencies."""

from collections.abc import Callable, Sequence

import numpy as np

from edge.diagnosis.detectors.family_search import CAGE_ORDER
from edge.diagnosis.verdict.judgement import ComponentState
from edge.features.orders import ORDERS
from edge.report.plots import (
    BASELINE,
    COLOURS,
    INK,
    MUTED,
    NOW,
    Plot,
    Trace,
    line,
    marks,
    plot,
    text,
)
from edge.storage.history.capture import Capture, Curves, Series, SignalCapture
from edge.storage.history.status import Status
from edge.window import FloatArray

# Lower down, integration only inflates drift. A slow shaft needs the lower one.
LOWEST_VELOCITY_HZ = (2, 10)
HEADROOM = 1.25  # for the marks' labels
LINE_NAMES = {"outer_race": "BPFO", "inner_race": "BPFI", "ball": "2×BSF", "cage": "FTF"}
HEIGHTS = {"outer_race": 0.9, "inner_race": 0.82, "ball": 0.74, "cage": 0.9}  # so labels clear
HARMONICS = range(1, 6)
SHAFT_HARMONICS = range(1, 11)
ORDERS_SHOWN = 20  # where no bearing's own are known


def signal_plots(capture: Capture, signal: SignalCapture) -> list[Plot]:
    """Those that the capture has the data for."""
    low = velocity_plot if signal.spec.kind == "vibration" else supply_plot
    makers = (envelope_plot, low, spectrum_plot, waveform_plot)
    return [each for make in makers if (each := make(capture, signal))]


def waveform_plot(capture: Capture, signal: SignalCapture) -> Plot | None:
    if not signal.now.waveform:
        return None
    # The baseline's is the smaller, so it goes on top.
    traces = _both(signal, lambda curves: curves.waveform)[::-1]
    return plot("Waveform", traces, {"title": "s"}, {"title": signal.spec.unit})


def spectrum_plot(capture: Capture, signal: SignalCapture) -> Plot | None:
    if not (now := signal.now.spectrum):
        return None
    traces = _both(signal, lambda curves: curves.spectrum)
    y_range = _db_range(traces)
    if (floor := signal.baseline_floor) and not signal.baseline.spectrum:
        edges_hz = np.append(floor.x, floor.x[-1] + floor.step) - floor.step / 2
        steps = {"x": edges_hz.repeat(2)[1:-1], "y": floor.y.repeat(2)}
        style = {"color": BASELINE, "width": 2.5}
        traces.append(line("baseline's floor", BASELINE, line=style, **steps))
        y_range[0] = min(y_range[0], floor.low - 5)
    if shaft_hz := _shaft_hz(capture):
        if signal.spec.kind == "vibration":
            traces += shaft_marks(capture.status, shaft_hz, labelled=0)
            traces += fault_marks(capture.status, signal.spec.name, shaft_hz, labelled=False)
        elif capture.supply_hz:
            traces += supply_marks(capture.supply_hz, shaft_hz, None)[:1]
    y = {"title": f"dB re 1 {signal.spec.unit} peak", "range": y_range}
    return plot("Spectrum", traces, _hz_axis(float(now.x[-1])), y)


def velocity_plot(capture: Capture, signal: SignalCapture) -> Plot | None:
    if not (now := signal.now.low_spectrum):
        return None
    is_calibrated = signal.spec.unit != "raw"
    lowest_hz = float(np.clip(_shaft_hz(capture) / 3, *LOWEST_VELOCITY_HZ))

    def velocity(lines: Series) -> FloatArray:
        rms = 10 ** (lines.y / 20) / np.sqrt(2) / (2 * np.pi * lines.x)
        rms[lines.x < max(lowest_hz, 1.5 * lines.step)] = np.nan
        return np.asarray(rms * (signal.spec.mm_s2_per_unit if is_calibrated else 1))

    traces = _both(signal, lambda curves: curves.low_spectrum, velocity)
    top = max(float(np.nan_to_num(each["y"]).max()) for each in traces)
    top_hz = float(now.x[-1])
    if shaft_hz := _shaft_hz(capture):
        top_hz = min(top_hz, shaft_hz * top_order(bearings_at(capture.status, signal.spec.name)))
        traces += shaft_marks(capture.status, shaft_hz)
        traces += fault_marks(capture.status, signal.spec.name, shaft_hz, labelled=True)
    y = {"title": "mm/s RMS" if is_calibrated else "raw × s, RMS", "range": [0, HEADROOM * top]}
    return plot("Velocity spectrum", traces, _hz_axis(top_hz), y)


def supply_plot(capture: Capture, signal: SignalCapture) -> Plot | None:
    if not (signal.now.low_spectrum and capture.supply_hz and (shaft_hz := _shaft_hz(capture))):
        return None
    traces = _both(signal, lambda curves: curves.low_spectrum)
    y = {"title": f"dB re 1 {signal.spec.unit} peak", "range": _db_range(traces)}
    traces += supply_marks(capture.supply_hz, shaft_hz, capture.pole_pass_hz)
    return plot("Spectrum near the supply line", traces, _hz_axis(3.5 * capture.supply_hz), y)


def envelope_plot(capture: Capture, signal: SignalCapture) -> Plot | None:
    if not (signal.now.envelope and (shaft_hz := _shaft_hz(capture))):
        return None
    traces = _both(signal, lambda curves: curves.envelope)
    # The grid of orders goes on, with one value, past the highest that the signal can show.
    measured = signal.now.envelope.y
    orders = ORDERS[: max(np.flatnonzero(measured != measured[-1]), default=len(ORDERS)) + 1]
    for each in traces:
        del each["x0"], each["dx"]
        each |= {"x": orders * shaft_hz, "customdata": orders, "y": each["y"][: len(orders)]}
        each["hovertemplate"] = "%{x:.1f} Hz, order %{customdata:.2f}<br>%{y:.1f} dB"
    top_db = max(20, *(HEADROOM * float(each["y"].max()) for each in traces))
    traces += shaft_marks(capture.status, shaft_hz)
    traces += fault_marks(capture.status, signal.spec.name, shaft_hz, labelled=True)
    top_hz = shaft_hz * min(top_order(bearings_at(capture.status, signal.spec.name)), orders[-1])
    x, title = _hz_axis(top_hz), "Envelope spectrum"
    if signal.spec.kind == "current":
        x["title"], title = "Hz from the supply line", "Envelope spectrum: the supply's sidebands"
    return plot(title, traces, x, {"title": "dB over the floor", "range": [-3, top_db]})


def _both(
    signal: SignalCapture,
    series_of: Callable[[Curves], Series | None],
    values_of: Callable[[Series], FloatArray] = lambda series: series.y,
) -> list[Trace]:
    sides = ("baseline", BASELINE, signal.baseline), ("measured", NOW, signal.now)
    return [
        line(name, colour, x0=series.start, dx=series.step, y=values_of(series))
        for name, colour, curves in sides
        if (series := series_of(curves))
    ]


def _db_range(traces: list[Trace]) -> list[float]:
    low_db = min(float(np.percentile(each["y"], 10)) for each in traces) - 5
    return [low_db, low_db + HEADROOM * (max(float(each["y"].max()) for each in traces) - low_db)]


def _hz_axis(top_hz: float) -> dict[str, object]:
    return {"title": "Hz", "range": [0, float(top_hz)], "hoverformat": ".1f"}


def _shaft_hz(capture: Capture) -> float:
    return (capture.status.rpm or 0) / 60


def bearings_at(status: Status, signal: str) -> list[ComponentState]:
    bearings = [each for each in status.components if each.kind == "bearing"]
    return [each for each in bearings if signal in each.signals] or bearings


def top_order(bearings: Sequence[ComponentState]) -> float:
    """Enough for four harmonics of every fault, and their sidebands."""
    orders = [4.4 * max(each.fault_orders.values()) for each in bearings if each.fault_orders]
    found = [4.4 * each.line_order for each in bearings if each.line_order]
    return max(*orders, *found, ORDERS_SHOWN * (len(orders) < len(bearings)), 0)


def shaft_marks(status: Status, shaft_hz: float, *, labelled: int = 1) -> list[Trace]:
    shafts = [each for each in status.components if each.kind == "shaft"]
    return [
        marks(
            f"shaft {each.name}" if len(shafts) > 1 else "shaft",
            MUTED,
            [k * each.ratio * shaft_hz for k in SHAFT_HARMONICS],
            [f"{k}× {each.name}" for k in SHAFT_HARMONICS],
            labels=[f"{k}×" for k in SHAFT_HARMONICS[:labelled]],
            height=0.82 - 0.08 * (n % 3),
        )
        for n, each in enumerate(shafts)
    ]


def fault_marks(status: Status, signal: str, shaft_hz: float, *, labelled: bool) -> list[Trace]:
    """Those of the damage that was found, or else the first bearing's. The legend has the rest."""
    bearings, found = bearings_at(status, signal), []
    is_explained = any(c.level and (c.kind == "shaft" or c.line_order) for c in status.components)
    for bearing in bearings:
        whose = f"{bearing.name} " * (len(bearings) > 1)
        damaged = bearing.fault if bearing.level else None
        is_shown = bearing is bearings[0] and not is_explained
        others = [fault for fault in bearing.fault_orders if fault != damaged]
        if damaged in bearing.fault_orders:
            found += _family(bearing, str(damaged), whose, shaft_hz, labels=5 * labelled)
        elif bearing.line_order:
            name = f"{whose}order {bearing.line_order:.2f}"
            places = [k * bearing.line_order * shaft_hz for k in HARMONICS]
            hints = [f"{k} × {name}" for k in HARMONICS]
            found.append(marks(name, INK, places, hints, labels=[name] * labelled, dash="dash"))
        for fault in others:
            family, *sidebands = _family(bearing, fault, whose, shaft_hz, labels=int(labelled))
            family["visible"] = is_shown or "legendonly"
            if whose:  # one entry for each bearing, or the legend would fill the plot
                name = text(f"{whose}{'other ' * (len(others) < len(bearing.fault_orders))}faults")
                family |= {"name": name, "legendgroup": name, "showlegend": fault == others[0]}
            found.append(family)
            if not (whose or is_explained):
                found += [each | {"visible": "legendonly"} for each in sidebands]
    return found


def _family(
    bearing: ComponentState, fault: str, whose: str, shaft_hz: float, *, labels: int
) -> list[Trace]:
    """Its harmonics, of which so many are labelled, then any sidebands."""
    name = whose + LINE_NAMES[fault]
    harmonics = HARMONICS[: 1 if fault == "cage" and bearing.fault != fault else None]
    places = [k * bearing.fault_orders[fault] * shaft_hz for k in harmonics]
    family = marks(
        name,
        COLOURS[fault],
        places,
        [name, *(f"{k} × {name}" for k in harmonics[1:])],
        labels=[LINE_NAMES[fault], *map(str, harmonics[1:])][:labels],
        height=HEIGHTS[fault],
        dash="dash",
    )
    return list(filter(None, [family, _sidebands(bearing, fault, name, places, shaft_hz)]))


def _sidebands(
    bearing: ComponentState, fault: str, name: str, places: Sequence[float], shaft_hz: float
) -> Trace | None:
    """A defect passes the load zone with the shaft on the inner race, else with the cage."""
    cage = bearing.fault_orders.get("cage", CAGE_ORDER * bearing.ratio)
    spacings = {"inner_race": ("1×", bearing.ratio), "ball": ("FTF", cage)}
    if fault not in spacings:
        return None
    what, order = spacings[fault]
    sides = [(k, hz, n) for k, hz in enumerate(places, 1) for n in (-2, -1, 1, 2)]
    return marks(
        f"{name} ± {what}",
        COLOURS[fault],
        [hz + n * order * shaft_hz for _, hz, n in sides],
        [f"{k} × {name}, sideband {n:+d} at {what}" for k, _, n in sides],
        height=0.55,
    )


def supply_marks(supply_hz: float, shaft_hz: float, pole_pass_hz: float | None) -> list[Trace]:
    """In the current, all that modulates the motor stands to both sides of the supply line."""
    harmonics = range(1, 8)
    hints = [f"{k} × supply" for k in harmonics]
    sides = [(n, abs(supply_hz + n * shaft_hz)) for n in (-2, -1, 1, 2)]
    found = [
        marks("supply", INK, [k * supply_hz for k in harmonics], hints, labels=["supply"]),
        marks(
            "supply ± shaft",
            MUTED,
            [hz for _, hz in sides],
            [f"supply {n:+d} × shaft" for n, _ in sides],
            height=0.74,
        ),
    ]
    if pole_pass_hz:
        places = [supply_hz - pole_pass_hz, supply_hz + pole_pass_hz]
        found.append(marks("rotor bars", COLOURS["alarm"], places, ["rotor bars"] * 2, height=0.83))
    return found
