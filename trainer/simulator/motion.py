"""How the field, the shaft and the rolling elements turn during one window."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from edge.window import FloatArray
from trainer.simulator.chance import scatter, specimen_stream, wander
from trainer.simulator.rig import Operation, Rig

RATED_HZ = 60.0
RATED_RPM = 3450.0
RATED_SLIP_HZ = RATED_HZ - RATED_RPM / 60
ROTOR_BARS = 28
CARRIER_HZ = 5000.0  # the inverter's switching
BELT_ORDER = 0.29
ALTERNATOR_ORDER = 1.37
RUN_UP_S = 0.4  # to rated speed, at rated torque

LEAD_IN_S = 0.2  # simulated and cut off, so that resonances already ring at the window's start
LEAD_OUT_S = 0.05
STEP_S = 0.002


@dataclass(frozen=True)
class Motion:
    """Values at each of `times_s`, which count from the window's start."""

    times_s: FloatArray
    speed: FloatArray  # of the shaft, over RATED_HZ
    torque: FloatArray  # over rated
    flux: FloatArray  # over rated; 0 with the inverter off
    supply_turns: FloatArray
    shaft_turns: FloatArray
    slip_turns: FloatArray  # of the field against the rotor; they go on from window to window
    passes: dict[str, FloatArray]  # by part: how many times a defect on it has been struck

    def at(self, times_s: FloatArray) -> "Motion":
        def resample(values: FloatArray) -> FloatArray:
            return np.interp(times_s, self.times_s, values)

        arrays = {name: resample(v) for name, v in vars(self).items() if name != "passes"}
        return replace(self, **arrays, passes={p: resample(v) for p, v in self.passes.items()})


def move(
    rig: Rig,
    operation: Operation,
    orders: dict[str, float],
    start_s: float,
    seconds: float,
    rng: Generator,
) -> Motion:
    times_s = np.arange(-LEAD_IN_S, seconds + LEAD_OUT_S + STEP_S, STEP_S, dtype=np.float64)
    end_hz = operation.supply_hz if operation.end_supply_hz is None else operation.end_supply_hz
    supply_hz = np.interp(times_s, [0, seconds], [operation.supply_hz, end_hz])
    # Volts follow hertz up to the rated frequency; above it the field weakens.
    flux = np.minimum(supply_hz, 1) * RATED_HZ / np.maximum(supply_hz, RATED_HZ)
    flux *= not operation.coasting

    specimen = specimen_stream(rig, "motion")
    drag = 0.02 * scatter(specimen, 0.3) * (2 - operation.warmth + operation.fresh_grease)
    drag += 0.002 * sum(defect.size_mm for defect in rig.defects) + 0.01 * rig.roughness
    # Belt friction stays at low speed, and windage goes.
    torque = (operation.load + drag) * (0.4 + 0.6 * supply_hz / RATED_HZ)
    steady_torque = float(torque[0])
    torque *= 1 + 0.01 * wander(rng, times_s, 0.5)
    if operation.load_swing:
        strokes = operation.load_swing_hz * times_s + rng.random()
        torque *= 1 + operation.load_swing * np.sin(2 * np.pi * strokes)
    torque += RUN_UP_S * np.gradient(supply_hz, STEP_S) / RATED_HZ
    torque = np.clip(torque, -2, 2) * (flux > 0)  # the inverter limits its current

    # A cold rotor has less resistance, and so less slip.
    resistance = 0.85 + 0.15 * operation.warmth
    slip_hz = RATED_SLIP_HZ * torque * resistance
    shaft_hz = (supply_hz - np.clip(slip_hz, -supply_hz / 2, supply_hz / 2)) / rig.pole_pairs
    shaft_turns = _turns(shaft_hz, rng)
    slip_turns = np.cumsum(supply_hz - rig.pole_pairs * shaft_hz) * STEP_S
    slip_turns += RATED_SLIP_HZ * steady_torque * resistance * start_s % 1

    # The cage lags pure rolling: the outer race is struck less often, and the inner race more.
    cage_slip = specimen.uniform(0.002, 0.012) + 0.002 * wander(rng, times_s, 0.1)
    lag_turns = _turns(cage_slip * shaft_hz, rng)
    passes = {part: order * (shaft_turns - lag_turns) for part, order in orders.items()}
    passes["inner_race"] = orders["inner_race"] * shaft_turns + orders["outer_race"] * lag_turns
    speed, supply_turns = shaft_hz / RATED_HZ, _turns(supply_hz, rng)
    return Motion(times_s, speed, torque, flux, supply_turns, shaft_turns, slip_turns, passes)


def tones(
    lines: Iterable[tuple[FloatArray, float | FloatArray]], phases: Generator
) -> float | FloatArray:
    """The sum of sines, each given as its turns at every sample and its amplitude.

    What lies above half the sample rate is left out, as an anti-alias filter would.
    """
    total: float | FloatArray = 0.0
    for turns, amplitude in lines:
        phase = np.float32(phases.random())
        in_band = np.abs(turns[1:] - turns[:-1]) < 0.5
        if in_band.any():
            # Single precision is several times faster, and exact enough within one turn.
            within_turn = (turns - np.floor(turns)).astype(np.float32) + phase
            sine = np.sin(np.float32(2 * np.pi) * within_turn)
            sine[1:] *= in_band
            total += amplitude * sine
    return total


def _turns(rate_hz: FloatArray, rng: Generator) -> FloatArray:
    return np.cumsum(rate_hz) * STEP_S + rng.uniform(0, 100)
