"""One signal's waveform and spectra, over the baseline's."""

from collections.abc import Callable

import numpy as np

from edge.features.orders import ORDERS
from edge.report.frequency_marks import (
    bearings_at,
    fault_marks,
    shaft_marks,
    supply_marks,
    top_order,
)
from edge.report.plots import BASELINE, NOW, Plot, Trace, line, plot
from edge.storage.history.capture import Capture, Curves, Series, SignalCapture
from edge.window import FloatArray

# Lower down, integration only inflates drift. A slow shaft needs the lower one.
LOWEST_VELOCITY_HZ = (2, 10)
HEADROOM = 1.25  # for the marks' labels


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
