"""How the field, the shaft and the rolling elements turn during one window."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from edge.window import FloatArray
from trainer.simulator.chance import scatter, specimen_stream, wander
from trainer.simulator.rig import Operation, Rig

RUN_UP_S = 0.4  # to rated speed, at rated torque

LEAD_IN_S = 0.2  # simulated and cut off, so that resonances already ring at the window's start
LEAD_OUT_S = 0.05
STEP_S = 0.002
STRIDE = 32  # samples, over which a tone's frequency hardly moves


@dataclass(frozen=True)
class Motion:
    """Values at each of `times_s`, which count from the window's start."""

    times_s: FloatArray
    speed: FloatArray  # of the shaft, over its full speed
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
    drive = rig.design.drive
    times_s = np.arange(-LEAD_IN_S, seconds + LEAD_OUT_S + STEP_S, STEP_S, dtype=np.float64)
    end_hz = operation.supply_hz if operation.end_supply_hz is None else operation.end_supply_hz
    supply_hz = np.interp(times_s, [0, seconds], [operation.supply_hz, end_hz])
    swings = operation.speed_swing_hz * (start_s + times_s)
    supply_hz *= 1 + operation.speed_swing * np.sin(2 * np.pi * swings)
    # Volts follow hertz up to the rated frequency; above it the field weakens.
    flux = np.minimum(supply_hz, 1) * drive.rated_hz / np.maximum(supply_hz, drive.rated_hz)
    flux *= not operation.coasting

    specimen = specimen_stream(rig, "motion")
    drag = 0.02 * scatter(specimen, 0.3) * (2 - operation.warmth + operation.fresh_grease)
    drag += 0.002 * sum(defect.size_mm for defect in rig.defects) + 0.01 * rig.roughness
    # Belt friction stays at low speed, and windage goes.
    torque = (operation.load + drag) * (0.4 + 0.6 * supply_hz / drive.rated_hz)
    steady_torque = float(torque[0])
    torque *= 1 + 0.01 * wander(rng, times_s, 0.5)
    if operation.load_swing:
        strokes = operation.load_swing_hz * times_s + rng.random()
        torque *= 1 + operation.load_swing * np.sin(2 * np.pi * strokes)
    torque += RUN_UP_S * np.gradient(supply_hz, STEP_S) / drive.rated_hz
    torque = np.clip(torque, -2, 2) * (flux > 0)  # the inverter limits its current

    # A cold rotor has less resistance, and so less slip.
    resistance = 0.85 + 0.15 * operation.warmth
    slip_hz = drive.slip_hz * torque * resistance
    rotor_hz = (supply_hz - np.clip(slip_hz, -supply_hz / 2, supply_hz / 2)) / rig.pole_pairs
    slip_turns = np.cumsum(supply_hz - rig.pole_pairs * rotor_hz) * STEP_S
    slip_turns += drive.slip_hz * steady_torque * resistance * start_s % 1
    shaft_hz = rotor_hz / drive.reduction
    shaft_turns = _turns(shaft_hz, rng)

    # The cage lags pure rolling: the outer race is struck less often, and the inner race more.
    cage_slip = specimen.uniform(0.002, 0.012) + 0.002 * wander(rng, times_s, 0.1)
    lag_turns = _turns(cage_slip * shaft_hz, rng)
    passes = {part: order * (shaft_turns - lag_turns) for part, order in orders.items()}
    passes["inner_race"] = orders["inner_race"] * shaft_turns + orders["outer_race"] * lag_turns
    speed, supply_turns = shaft_hz / drive.full_speed_hz, _turns(supply_hz, rng)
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
        steps = np.abs(turns[STRIDE::STRIDE] - turns[:-STRIDE:STRIDE]) / STRIDE
        if steps.min() < 0.5 and np.any(amplitude):
            # Single precision is several times faster, and exact enough within one turn.
            within_turn = (turns - np.floor(turns)).astype(np.float32) + phase
            sine = np.sin(np.float32(2 * np.pi) * within_turn)
            if steps.max() >= 0.5:
                sine[1:] *= np.abs(np.diff(turns)) < 0.5
            total += amplitude * sine
    return total


def _turns(rate_hz: FloatArray, rng: Generator) -> FloatArray:
    return np.cumsum(rate_hz) * STEP_S + rng.uniform(0, 100)
