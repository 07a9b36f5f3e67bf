"""The report: every verdict in a table, the trend of a history, and plots of the evidence."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from edge.atomic import write_atomically
from edge.batch import Basis, Outcome
from edge.diagnosis.assessment import Assessment
from edge.diagnosis.states import State
from edge.diagnosis.verdict import ALARM_LEVEL, health_index
from edge.features.families import HARMONICS
from edge.features.floor import decibels
from edge.features.orders import ORDERS
from edge.features.signal import condition
from edge.machine import Machine
from edge.publish.health import Health
from edge.publish.wording import fault_text, machine_text, raised_label
from edge.recordings.manifest import Row
from edge.report import plots
from edge.report.plots import Curve, Mark, Plot, plot
from edge.window import DeviceStatus

MOST_DETAILS = 200
SHAFT_ORDERS_SHOWN = 10.5
ORDERS_SHOWN = 20  # at least, where a bearing's own are not known
LINE_NAMES = {"outer_race": "BPFO", "inner_race": "BPFI", "ball": "2×BSF", "cage": "FTF"}


@dataclass
class _Entry:
    number: int
    row: Row
    health: Health
    plots: list[Plot]

    @property
    def fault(self) -> str:
        return fault_text(self.health.fault, self.health.bearing) or ""

    @property
    def machine(self) -> str:
        return machine_text(self.health.machine_state_code, self.health.machine_fault) or ""

    @property
    def machine_style(self) -> str | None:
        return raised_label(self.health.machine_state_code)

    @property
    def style(self) -> str:
        """Of the bearings' state, which is green only beside a sound machine."""
        is_outweighed = self.health.state is State.HEALTHY and self.health.machine_state_code != 0
        return "" if is_outweighed else self.health.state.label

    @property
    def summary(self) -> tuple[str, str]:
        """The worse of the bearings' verdict and the machine's, and its style."""
        health = self.health
        if self.machine_style and (health.machine_state_code or 0) > (
            health.bearing_state_code or 0
        ):
            return f"machine {self.machine_style}", self.machine_style
        return health.state.label, self.style

    @property
    def time(self) -> str:
        if self.row.time_ms is None:
            return ""
        return f"{datetime.fromtimestamp(self.row.time_ms / 1000, UTC):%Y-%m-%d %H:%M} UTC"


class Report:
    """Of a history it plots the first row at each new level or machine state, and the last."""

    def __init__(self, model: Basis) -> None:
        self._model = model
        self._entries: list[_Entry] = []
        self._details = 0
        self._levels_shown: set[tuple[int, int | None]] = set()
        self._last_judged: tuple[_Entry, Outcome] | None = None

    def add(self, row: Row, health: Health, outcome: Outcome) -> None:
        entry = _Entry(len(self._entries), row, health, [])
        self._entries.append(entry)
        if row.time_ms is not None:
            level = health.severity_level
            self._last_judged = self._last_judged if level is None else (entry, outcome)
            if level is None or (level, health.machine_state_code) in self._levels_shown:
                return
            self._levels_shown.add((level, health.machine_state_code))
        if self._details < MOST_DETAILS:
            self._details += 1
            entry.plots = _evidence_plots(outcome, self._model.machine)

    def write(self, path: Path) -> None:
        import jinja2

        if self._last_judged:
            entry, outcome = self._last_judged
            entry.plots = _evidence_plots(outcome, self._model.machine)
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("edge.report", ""),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        history = [e for e in self._entries if e.row.time_ms is not None and e.health.fault]
        page = pages.get_template("diagnose.html").render(
            model=self._model,
            entries=self._entries,
            trend=_trend_plots(history) if history else [],
            is_cut=self._details == MOST_DETAILS,
            width=plots.WIDTH,
            height=plots.HEIGHT,
        )
        write_atomically(path, page.encode(errors="replace"))


def _trend_plots(history: list[_Entry]) -> list[Plot]:
    times_ms = np.array([entry.row.time_ms for entry in history], dtype=np.float64)
    hours, x_label = (times_ms - times_ms[0]) / 3.6e6, f"hours from {history[0].time}"

    def curve(style: str, key: str) -> Curve:
        return Curve(style, hours, np.array([getattr(e.health, key) or 0.0 for e in history]))

    limits = [
        Mark("warning", health_index(1), "warning"),
        Mark("alarm", health_index(ALARM_LEVEL), "alarm"),
    ]
    evidence = [curve("baseline", "rise_db"), *(curve(f, f"{f}_db") for f in LINE_NAMES)]
    index = [curve("signal", "health_index")]
    shown = [
        plot("Health index", x_label, index, y_range=(0, 100), y_marks=limits),
        plot("Fault lines, and broadband rise in grey, dB over baseline", x_label, evidence),
    ]
    if any(entry.health.machine_state_code for entry in history):
        states = [Mark(each.label, each.value, each.label) for each in (State.WARNING, State.ALARM)]
        held = [curve("signal", "machine_state_code")]
        shown.append(plot("State of the machine", x_label, held, y_range=(0, 3), y_marks=states))
    return shown


def _telling_signal(assessment: Assessment, machine: Machine) -> str:
    """Where the damaged bearing's signs are strongest, or else the machine's."""
    for raised in (each for each in (assessment.worst, assessment.machine) if each.level):
        signs = [e for e in assessment.evidence if e.signal and e.component == raised.component]
        strongest = max(signs, key=lambda each: each.score, default=None)
        return (strongest and strongest.signal) or raised.component.signals[0]
    return machine.signals[0].name


def _evidence_plots(outcome: Outcome, machine: Machine) -> list[Plot]:
    assessment = outcome.assessment
    name = _telling_signal(assessment, machine)
    row, spec = next((n, spec) for n, spec in enumerate(machine.signals) if spec.name == name)
    trace = outcome.window.traces[name]
    times_s = np.arange(len(trace.samples)) / trace.rate_hz
    waveform = plot(
        f"Waveform of {name}, {spec.unit}", "s", [Curve("signal", times_s, trace.samples)]
    )
    if assessment.device_status is DeviceStatus.FAILURE:
        return [waveform]

    spectrum = condition(trace, spec.sample_rate_hz).spectrum
    levels_db = decibels(spectrum.amplitudes[1:] ** 2)
    curves = [Curve("signal", spectrum.frequencies_hz[1:], levels_db)]
    y_range = float(np.percentile(levels_db, 10)) - 5, float(levels_db.max()) + 5
    shown = [waveform, plot(f"Spectrum, dB re 1 {spec.unit}", "Hz", curves, y_range=y_range)]
    if assessment.machine.level and assessment.recent and spec.kind == "vibration":
        shown.append(_shaft_plot(curves[0], assessment))
    return [*shown, _envelope_plot(assessment, row, machine)] if assessment.recent else shown


def _shaft_plot(spectrum: Curve, assessment: Assessment) -> Plot:
    """A shaft's faults lie at the foot of the spectrum, where the whole is too narrow to read."""
    raised = assessment.machine.component
    shaft_hz = assessment.measurement.shaft_hz * raised.ratio
    shown = spectrum.x <= max(SHAFT_ORDERS_SHOWN * shaft_hz, spectrum.x[1])
    marks = [Mark("found", k * shaft_hz, f"{k}×") for k in (1, 2, 3)]
    low = [Curve("signal", spectrum.x[shown], spectrum.y[shown])]
    return plot(f"The same, at the first orders of shaft {raised.name}", "Hz", low, x_marks=marks)


def _envelope_plot(assessment: Assessment, row: int, machine: Machine) -> Plot:
    shaft_hz = assessment.measurement.shaft_hz
    bearings = [each for each in machine.components if each.kind == "bearing"]
    names_them, signal = len(bearings) > 1, machine.signals[row].name
    bearings = [each for each in bearings if signal in each.signals] or bearings
    marks = [
        Mark(fault, k * order * shaft_hz, _line_name(bearing.name * names_them, fault) * (k == 1))
        for bearing in bearings
        for fault, order in bearing.fault_orders.items()
        for k in HARMONICS[: 1 if fault == "cage" else None].tolist()
    ]
    top_hz = 0.0
    if not all(bearing.fault_orders for bearing in bearings):
        top_hz = ORDERS_SHOWN * shaft_hz
        if order := assessment.worst.line_order:
            label = f"order {order:.2f}"
            marks += [
                Mark("found", k * order * shaft_hz, label * (k == 1)) for k in HARMONICS.tolist()
            ]
    frequencies_hz = ORDERS * shaft_hz
    shown = frequencies_hz <= 1.05 * max([top_hz, *(mark.at for mark in marks)])
    spectra = {
        "signal": np.mean([each.spectra["modulation"] for each in assessment.recent], axis=0)
    }
    if assessment.reference:
        spectra["baseline"] = assessment.reference.spectra["modulation"]
    curves = [
        Curve(style, frequencies_hz[shown], decibels(s[row, shown])) for style, s in spectra.items()
    ]
    title = "Envelope spectrum, and the baseline's in grey, dB over the floor"
    top_db = max(20, *(float(curve.y.max()) + 3 for curve in curves))
    return plot(title, "Hz", curves, y_range=(-3, top_db), x_marks=marks)


def _line_name(bearing: str | None, fault: str) -> str:
    return f"{bearing} {LINE_NAMES[fault]}" if bearing else LINE_NAMES[fault]
