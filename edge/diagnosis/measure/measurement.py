"""All that one window shows, before any comparison. The speed is settled here, once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from edge.constants import LARGEST_SAMPLE
from edge.diagnosis.measure.indicators import (
    ALL_BANDS,
    ROTATION,
    Indicators,
    ShaftSpeeds,
    Spectra,
    gears_of,
    indicators_of,
    spectra_of,
    unbalance_of,
)
from edge.diagnosis.measure.prediction import Prediction
from edge.diagnosis.measure.signal_levels import SignalLevels, signal_levels
from edge.features.floor import decibels
from edge.features.frequencies import (
    SPEED_ERROR,
    WANDER,
    is_flowing,
    measure_shaft_hz,
    measure_supply_hz,
)
from edge.features.gears import FEWEST_TURNS, in_steps, swells_of
from edge.features.hum import without_hum
from edge.features.orders import SAMPLES_PER_TURN, SPAN_TURNS, envelopes_by_turn
from edge.features.quality import find_flaws
from edge.features.rotor_sidebands import RotorSidebands
from edge.features.signal import Signal, SignalGroup, groups_of
from edge.features.stator import Stator, measure_stator
from edge.features.tracking import Tracked, track
from edge.machine import MIN_WINDOW_SAMPLES, Machine, SignalKind
from edge.machine.component import Component
from edge.window import DeviceStatus, Flaw, FloatArray, Window

# One step: what a baseline's band serves, to each side.
SPEED_STEP = 1.1  # about 1 dB of bearing noise
LOAD_STEP_DB = 2.0  # a quarter more current
WORST_FIRST = (
    DeviceStatus.FAILURE,
    DeviceStatus.FUNCTION_CHECK,
    DeviceStatus.OUT_OF_SPECIFICATION,
    DeviceStatus.MAINTENANCE_REQUIRED,
)
SLOWEST_RATIO = 0.08  # a slower shaft's outer race lies under the grid of orders
PLAUSIBLE_C = (-40, 200)  # a broken wire or a short reads outside this


@dataclass(frozen=True)
class OperatingPoint:
    rpm: float  # as stated: it is steadier than a measured speed
    load_db: float | None  # the stator current's level, if that is measured

    def steps_from(self, other: "OperatingPoint") -> float:
        load = abs((self.load_db or 0) - (other.load_db or 0)) / LOAD_STEP_DB
        return max(speed_steps(self.rpm, other.rpm), load)

    def is_near(self, other: "OperatingPoint") -> bool:
        return self.steps_from(other) <= 1 + 1e-9


def speed_steps(rpm: float, other_rpm: float) -> float:
    return abs(math.log(rpm / other_rpm, SPEED_STEP))


def speed_band(rpm: float) -> int:
    """Numbers the speeds on a fixed scale, in bands one step wide."""
    return round(math.log(rpm, SPEED_STEP))


class SpeedSource(Protocol):
    is_live: bool  # it is measured apart from our signals, so it shows that the motor runs

    def rpm(self, window: Window, supply_hz: float | None) -> float | None:
        """Asked once for each window. `supply_hz` is None unless a current flows."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """A failed window has only its flaw. One with no speed, or a speed of 0, has no `point`."""

    start_ms: int
    duration_s: float
    flaw: Flaw  # the worst, or one whose status is NORMAL
    is_scrap: bool = False  # far shorter than the windows that the baseline is made of
    signals: tuple[SignalLevels, ...] = ()
    stated_rpm: float | None = None
    is_counted: bool = False  # a tachometer gave that speed
    is_followed: bool = False  # a change of speed within it was taken out
    temperatures_c: dict[str, float] = field(default_factory=dict)  # of the sensors that work
    supply_hz: float | None = None
    point: OperatingPoint | None = None
    shaft_hz: float = 0  # the stated speed, corrected by the shaft's peak if that is clear
    is_shaft_measured: bool = False
    ratios: dict[str, float] = field(default_factory=dict)  # of further shafts, where measured
    indicators: Indicators = field(default_factory=dict)
    spectra: Spectra = field(default_factory=dict)
    prediction: Prediction | None = None
    stator: tuple[Stator, ...] = ()  # this window's; `Recent` puts those before it in front
    sidebands: RotorSidebands | None = None  # found in those
    continues: bool = False  # as its window does
    span_turns: float = SPAN_TURNS  # of the motor, that give its slowest bearing enough
    by_turn: FloatArray | None = None  # its envelopes, if it holds too few turns by itself
    slow_gears: tuple[Component, ...] = ()  # those that turn too seldom in it
    swells: FloatArray | None = None  # for those: by signal, band and step of the motor's angle
    spans: tuple["Measurement", ...] = ()  # the last few of such windows joined, from `Recent`

    @property
    def is_valid(self) -> bool:
        """Only such a window can show health, or be learned."""
        return self.flaw.status in (DeviceStatus.NORMAL, DeviceStatus.MAINTENANCE_REQUIRED)

    def signals_of(self, kind: SignalKind) -> list[SignalLevels]:
        return [each for each in self.signals if each.spec.kind == kind]

    def rows_of(self, component: Component, kind: SignalKind | None = None) -> dict[str, int]:
        """Each of the component's signals has a row among all signals, or those of one kind."""
        names = (each.spec.name for each in (self.signals_of(kind) if kind else self.signals))
        return {name: row for row, name in enumerate(names) if name in component.signals}


def measure(
    window: Window,
    machine: Machine,
    speed: SpeedSource | None = None,
    predict: Callable[[dict[str, Signal], Measurement], Prediction | None] | None = None,
) -> Measurement:
    """A tachometer's speed goes first. With no other source either, the window's own is taken."""
    tracked = track(window, machine) if _is_whole(window, machine) else Tracked(window, {})
    signals, is_counted = tracked.signals, tracked.shaft is not None
    currents = [signals[spec.name] for spec in machine.signals_of("current") if signals]
    supply_hz = measure_supply_hz(max(currents, key=lambda each: each.rms)) if currents else None
    flowing_hz = supply_hz if any(map(is_flowing, currents)) else None
    rpm = speed.rpm(window, flowing_hz) if speed else window.rpm
    rpm = tracked.window.rpm if is_counted else rpm

    is_running = bool(flowing_hz or is_counted or (speed and speed.is_live and rpm))
    temperatures_c = temperatures_of(window, machine)
    flaws = window.flaws + _broken_thermometers(temperatures_c, machine)
    flaw = _worst_flaw(replace(window, rpm=rpm, flaws=flaws), machine, is_running=is_running)
    measured = Measurement(
        window.start_ms,
        window.duration_s,
        flaw,
        is_scrap=window.duration_s < machine.window_s / 2,
        stated_rpm=rpm,
        is_counted=is_counted,
        is_followed=tracked.is_followed,
        temperatures_c=temperatures_c,
    )
    if flaw.status is DeviceStatus.FAILURE:
        return measured
    vibrations = groups_of(signals[spec.name] for spec in machine.signals_of("vibration"))
    motions = [without_hum(each, rpm / 60) if rpm else each for each in vibrations]
    levels = signal_levels(window, machine, signals, motions, rpm)
    measured = replace(measured, signals=levels, supply_hz=supply_hz)
    if not rpm:
        return measured
    measured = _at_speed(measured, tracked, machine, motions, rpm, flowing_hz)
    return replace(measured, prediction=predict(signals, measured)) if predict else measured


def _at_speed(
    measured: Measurement,
    tracked: Tracked,
    machine: Machine,
    motions: Sequence[SignalGroup],
    rpm: float,
    flowing_hz: float | None,
) -> Measurement:
    """Adds all that needs a speed. `motions` are the vibration signals without mains hum."""
    window, signals, supply_hz = tracked.window, tracked.signals, measured.supply_hz
    vibrations = groups_of(signals[spec.name] for spec in machine.signals_of("vibration"))
    moving = [signal for each in motions for signal in each.signals()]
    phases, stated_hz = [spec.name for spec in machine.signals_of("current")], rpm / 60

    measured_hz = stated_hz if measured.is_counted else measure_shaft_hz(moving, stated_hz)
    measured_hz = measured_hz and _beside_gears(measured_hz, stated_hz, machine)
    if supply_hz and not measured_hz:
        measured_hz = measure_shaft_hz([signals[name] for name in phases], stated_hz, supply_hz)
    shaft_hz = measured_hz or stated_hz
    ratios = _measured_ratios(moving, shaft_hz, machine)
    shafts_hz: ShaftSpeeds = {None: shaft_hz}
    for shaft in machine.shafts:
        if not shaft.is_coupled:
            shafts_hz[shaft] = shaft_hz * ratios.get(shaft.name, shaft.ratio)

    stator = None
    if flowing_hz:
        traces = [window.traces[name] for name in phases]
        stator = measure_stator(traces, window.start_ms, flowing_hz, measured_hz)
    parts, spectra = machine.components, spectra_of(tracked, machine, shaft_hz, supply_hz)
    known = tuple(order for part in parts for order in (part.ratio, *part.possible_orders))
    gears = [part for part in parts if vibrations and part.meshes]
    indicators = indicators_of(vibrations, motions, known, shafts_hz, supply_hz)
    indicators |= unbalance_of(stator)
    indicators |= gears_of(moving, gears, shaft_hz, WANDER if measured_hz else SPEED_ERROR)
    if vibrations:
        rows = [each.spec.kind == "vibration" for each in measured.signals]
        indicators["line_peak"] = decibels(spectra[ALL_BANDS].max(axis=1)[rows, None].astype(float))
        rotations = [[each.rotation] for each in measured.signals_of("vibration")]
        indicators[ROTATION] = np.array(rotations, dtype=np.float64)

    turns, span_turns = stated_hz * window.duration_s, span_turns_of(parts)
    slow_gears = tuple(gear for gear in gears if turns * gear.ratio < FEWEST_TURNS)
    swells = [in_steps(swells_of(e), round(turns * SAMPLES_PER_TURN)) for e in moving if slow_gears]
    by_turn = [envelopes_by_turn(each, turns) for each in vibrations if turns < span_turns / 2]
    load_db = max((each.level_db for each in measured.signals_of("current")), default=None)
    return replace(
        measured,
        point=OperatingPoint(rpm, load_db),
        ratios=ratios,
        shaft_hz=shaft_hz,
        is_shaft_measured=measured_hz is not None,
        indicators=indicators,
        spectra=spectra,
        stator=(stator,) if stator else (),
        continues=window.continues,
        span_turns=span_turns,
        slow_gears=slow_gears,
        swells=np.array(swells) if swells else None,
        by_turn=np.concatenate(by_turn) if by_turn else None,
    )


def _beside_gears(measured_hz: float, stated_hz: float, machine: Machine) -> float | None:
    """A broken tooth gives every harmonic of its shaft, and one may outgrow the motor's peak."""
    order = measured_hz / stated_hz
    ratios = [shaft.ratio for shaft in machine.shafts if shaft.teeth]
    is_a_gears = any(abs(order - round(order / each) * each) < SPEED_ERROR for each in ratios)
    return None if is_a_gears and abs(order - 1) > SPEED_ERROR else measured_hz


def span_turns_of(parts: Sequence[Component]) -> float:
    """The turns of the motor that give the slowest bearing enough."""
    slowest = min(part.ratio for part in parts if part.kind == "bearing")
    return SPAN_TURNS / min(max(slowest, SLOWEST_RATIO), 1)


def _measured_ratios(signals: list[Signal], motor_hz: float, machine: Machine) -> dict[str, float]:
    """Of the shafts behind a belt, which slips by the load."""
    return {
        shaft.name: hz / motor_hz
        for shaft in machine.shafts
        if shaft.slip and (hz := measure_shaft_hz(signals, shaft.ratio * motor_hz))
        if abs(hz / motor_hz / shaft.ratio - 1) <= SPEED_ERROR
    }


def temperatures_of(window: Window, machine: Machine) -> dict[str, float]:
    found = {}
    for spec in machine.signals_of("temperature"):
        trace = window.traces.get(spec.name)
        if trace and len(known := trace.samples[np.isfinite(trace.samples)]):
            found[spec.name] = round(float(np.median(known)), 1)
    return {name: each for name, each in found.items() if PLAUSIBLE_C[0] < each < PLAUSIBLE_C[1]}


def _broken_thermometers(temperatures_c: dict[str, float], machine: Machine) -> tuple[Flaw, ...]:
    return tuple(
        Flaw(
            DeviceStatus.MAINTENANCE_REQUIRED, f"{spec.name} gives no valid temperature", spec.name
        )
        for spec in machine.signals_of("temperature")
        if spec.name not in temperatures_c
    )


def _is_too_short(window: Window, machine: Machine) -> bool:
    slowest_hz = min(signal.sample_rate_hz for signal in machine.waveforms)
    return window.duration_s * slowest_hz < 0.9 * MIN_WINDOW_SAMPLES


def _is_whole(window: Window, machine: Machine) -> bool:
    traces = [window.traces.get(spec.name) for spec in machine.waveforms]
    return not _is_too_short(window, machine) and all(
        trace and len(trace.samples) and np.abs(trace.samples).max() < LARGEST_SAMPLE
        for trace in traces
    )


def _worst_flaw(window: Window, machine: Machine, *, is_running: bool) -> Flaw:
    if window.traces and _is_too_short(window, machine):
        return Flaw(DeviceStatus.FAILURE, f"{window.duration_s:.2g} s is too short to diagnose")
    return min(
        find_flaws(window, machine, is_running=is_running),
        key=lambda flaw: WORST_FIRST.index(flaw.status),
        default=Flaw(DeviceStatus.NORMAL, ""),
    )
