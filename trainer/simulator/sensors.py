"""The rig as its sensors see it."""

import numpy as np

from edge.machine import M_S2_PER_G, Machine
from edge.window import Trace, Window
from trainer.simulator.chance import specimen_stream
from trainer.simulator.current import current_a
from trainer.simulator.impacts import impacts
from trainer.simulator.motion import LEAD_IN_S, LEAD_OUT_S, Motion, move
from trainer.simulator.rig import BEARING, Operation, Rig
from trainer.simulator.vibration import acceleration_g

NOISE_PER_ROOT_HZ = {"vibration": 7e-5, "current": 3e-4}  # g and A: a sensor with its amplifier


def simulate(
    machine: Machine,
    rig: Rig,
    operation: Operation,
    *,
    seconds: float | None = None,
    seed: int = 0,
    start_ms: int = 0,
) -> Window:
    """One unbroken stretch of every signal of the machine, `window_s` long by default.

    The same arguments give the same samples; another `seed` or `start_ms` gives another stretch
    of the same rig. Defects are on the machine's first bearing, which is the rig's own 6203 if its
    orders are not known. `rpm` is the shaft's true mean.
    """
    seconds = machine.window_s if seconds is None else seconds
    rng = specimen_stream(rig, "stretch", seed, start_ms)
    orders = machine.bearing[0].fault_orders or BEARING.fault_orders
    motion = move(rig, operation, orders, start_ms / 1000, seconds, rng)
    blows = list(impacts(rig, motion, rng))

    traces = {}
    motions: dict[float, Motion] = {}
    for spec in machine.signals:
        rate_hz, number = spec.sample_rate_hz, machine.signals_of(spec.kind).index(spec)
        lead, count = int(LEAD_IN_S * rate_hz), round(seconds * rate_hz)
        if rate_hz not in motions:
            numbers = np.arange(-lead, count + int(LEAD_OUT_S * rate_hz))
            motions[rate_hz] = motion.at(numbers / rate_hz)
        sampled = motions[rate_hz]
        if spec.kind == "current":
            samples = current_a(rig, sampled, number, rng)
        else:
            samples = acceleration_g(rig, operation, sampled, blows, number, rate_hz, rng)
            samples += number % 2  # a vertical axis also feels gravity
        noise = rng.normal(0, NOISE_PER_ROOT_HZ[spec.kind] * np.sqrt(rate_hz / 2), count)
        scale = M_S2_PER_G if spec.unit == "m/s2" else 1
        traces[spec.name] = Trace(scale * (samples[lead : lead + count] + noise), rate_hz)

    first, last = np.interp([0, seconds], motion.times_s, motion.shaft_turns)
    return Window(traces, seconds, start_ms, rpm=float(60 * (last - first) / seconds))
