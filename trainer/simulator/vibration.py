"""Acceleration at the sensor: forces in the motor, through the resonances of its frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from edge.window import FloatArray
from trainer.simulator.chance import scatter, specimen_stream, stream, wander
from trainer.simulator.impacts import STRIKE_HZ, Impacts
from trainer.simulator.motion import (
    ALTERNATOR_ORDER,
    BELT_ORDER,
    CARRIER_HZ,
    ROTOR_BARS,
    Motion,
    tones,
)
from trainer.simulator.rig import Operation, Rig, Technology

FRICTION_G_PER_ROOT_HZ = 8e-4  # of a good steel bearing at rated speed, before the resonances
OVERSAMPLING = 4  # of the grid that impacts are placed on

# Frequency in Hz, damping ratio and weight: the frame and end shield, then the bearing's rings.
MODES = (
    (290, 0.06, 0.2),
    (480, 0.05, 0.25),
    (720, 0.05, 0.3),
    (1020, 0.04, 0.3),
    (1550, 0.04, 0.35),
    (2300, 0.04, 0.3),
    (3600, 0.03, 0.35),
    (6800, 0.03, 0.3),
)


@dataclass(frozen=True)
class Material:
    """Against steel."""

    stiffness: float  # of the contacts: it raises the resonances and shortens the blows
    damping: float
    blow: float  # lighter balls strike less hard
    friction: float


MATERIALS = {
    Technology.METALLIC: Material(stiffness=1, damping=1, blow=1, friction=1),
    Technology.HYBRID: Material(stiffness=1.18, damping=0.9, blow=0.8, friction=0.8),
    Technology.CERAMIC: Material(stiffness=1.45, damping=0.75, blow=0.9, friction=1.2),
}


def acceleration_g(
    rig: Rig,
    operation: Operation,
    motion: Motion,
    blows: Sequence[Impacts],
    axis: int,
    rate_hz: float,
    rng: Generator,
) -> FloatArray:
    """As the sensor passes it. Even axes are horizontal, and odd ones vertical."""
    material = MATERIALS[rig.technology]
    count = fft.next_fast_len(len(motion.times_s), real=True)
    frequencies_hz = fft.rfftfreq(count, 1 / rate_hz)

    def contact(corner_hz: float) -> NDArray[np.complex128]:
        return np.asarray((1 + 1j * frequencies_hz / (corner_hz * material.stiffness)) ** -2)

    noise = _noise(rig, operation, motion, rng) * np.sqrt(rate_hz / 2)
    forces = fft.rfft(noise, count) * contact(STRIKE_HZ)
    for blow in blows:
        train = _blow_spectrum(blow, motion.times_s[0], axis, count, rate_hz)
        forces += material.blow * train * contact(blow.corner_hz)
    spectrum = forces * _frame_response(rig, operation, axis, frequencies_hz)

    phases = specimen_stream(rig, "phases", axis)
    spectrum += fft.rfft(tones(_lines(rig, motion, axis, rng), phases), count)

    spectrum /= 1 + 1j * frequencies_hz / rig.sensor_bandwidth_hz
    mounting = scatter(specimen_stream(rig, "mounting"), 0.2)
    samples: FloatArray = rig.level * mounting * fft.irfft(spectrum, count)
    return samples[: len(motion.times_s)]


def _blow_spectrum(
    blow: Impacts, start_s: float, axis: int, count: int, rate_hz: float
) -> NDArray[np.complex128]:
    # The belt pulls between the axes, and the frame couples each direction into the other.
    share = 0.5 + 0.5 * np.cos(blow.angles + (-0.6 if axis % 2 else 0.97))
    length = count * OVERSAMPLING
    places = np.rint((blow.times_s - start_s) * rate_hz * OVERSAMPLING).astype(int)
    grid = np.bincount(places % length, blow.impulses_g_s * share * rate_hz, length)
    return np.asarray(fft.rfft(grid)[: count // 2 + 1])


def _noise(rig: Rig, operation: Operation, motion: Motion, rng: Generator) -> FloatArray:
    """Friction and flow noise, in g for each root hertz."""
    specimen = specimen_stream(rig, "finish")
    friction = FRICTION_G_PER_ROOT_HZ * MATERIALS[rig.technology].friction * scatter(specimen, 0.3)
    friction *= 1 + 0.4 * (1 - operation.warmth) + 1.5 * operation.fresh_grease
    friction *= 1 + 3 * rig.roughness + 1.5 * rig.misalignment
    # Even in a good bearing it swells a little with each turn and with each passing ball.
    swell = 1 + tones(
        [
            (motion.shaft_turns, 0.08 * scatter(specimen, 0.4)),
            (motion.passes["outer_race"], 0.04 * scatter(specimen, 0.5)),
        ],
        specimen,
    )
    rolling = friction * swell * (0.9 + 0.3 * np.abs(motion.torque))
    rolling *= 1 + 0.04 * wander(rng, motion.times_s, 0.7)
    surge = 1 + 0.2 * wander(rng, motion.times_s, 0.08)
    flow = 3 * FRICTION_G_PER_ROOT_HZ * operation.cavitation * surge
    density: FloatArray = np.hypot(rolling, flow) * motion.speed
    return density * rng.standard_normal(len(density))


def _frame_response(
    rig: Rig, operation: Operation, axis: int, frequencies_hz: FloatArray
) -> NDArray[np.complex128]:
    material = MATERIALS[rig.technology]
    motor = stream(rig.motor, "modes", axis)
    mounting = specimen_stream(rig, "modes", axis)
    # The bearing is one spring among several, and a warm frame is a little softer.
    tuning = material.stiffness**0.25 * (1.01 - 0.01 * operation.warmth)
    response = np.zeros(len(frequencies_hz), dtype=np.complex128)
    for mode_hz, damping, weight in MODES:
        ratio = frequencies_hz / (mode_hz * tuning * scatter(motor, 0.06) * scatter(mounting, 0.02))
        loss = 2 * damping * material.damping * scatter(mounting, 0.12)
        gain = weight * scatter(motor, 0.2) * scatter(mounting, 0.12) * motor.choice([-1, 1])
        response -= gain * ratio**2 / (1 - ratio**2 + 1j * loss * ratio)
    return response


def _lines(
    rig: Rig, motion: Motion, axis: int, rng: Generator
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Each steady vibration's turns, and its amplitude in g."""
    fitting = specimen_stream(rig, "fitting")
    # The pulley and belt come off with every bearing, and never go back quite as they were.
    unbalance = 0.09 * scatter(fitting, 0.5) + 0.45 * rig.imbalance
    skew = 0.05 * scatter(fitting, 0.5) + 0.25 * rig.misalignment
    belt = 0.03 * scatter(fitting, 0.5)
    # The field pulls twice in each cycle, and the pulls cancel only if the gap and field are even.
    pull = 0.02 + 0.5 * rig.soft_foot + 0.5 * rig.shorted_turns

    shaft, supply = motion.shaft_turns, motion.supply_turns
    # The feet are stiffer upwards than sideways.
    inertial = motion.speed**2 * (0.7 if axis % 2 else 1)
    magnetic = motion.flux**2
    slotting = magnetic * (0.2 + motion.speed) * (0.6 + np.abs(motion.torque))
    lines = [
        (shaft, unbalance * inertial),
        *((k * shaft, share * skew * inertial) for k, share in ((2, 1), (3, 0.45), (4, 0.25))),
        *((k * BELT_ORDER * shaft, belt / k**0.5 * inertial) for k in (1, 2, 4)),
        *((k * ALTERNATOR_ORDER * shaft, 0.04 / k**0.5 * inertial) for k in (1, 2, 12)),
        (7 * shaft, 0.02 * inertial),  # the fan's blades
        (motion.passes["outer_race"], 0.003 * inertial),  # stiffness varies as the balls pass
        (2 * supply, pull * magnetic * (0.1 + motion.speed)),
        *((k * supply, 0.03 / k * magnetic) for k in (6, 12)),  # the inverter's torque ripple
        *((ROTOR_BARS * shaft + k * supply, 0.015 * slotting) for k in (-2, 0, 2)),
        *((CARRIER_HZ * motion.times_s + k * supply, 0.02 * magnetic) for k in (-3, -1, 1, 3)),
    ]
    if rig.looseness:
        # A slack foot lifts and lands in each turn, which clips the motion and so makes harmonics.
        # Every second landing differs, which makes half orders.
        rattle = 0.25 * rig.looseness * inertial
        lines += [(k * shaft, rattle / k**0.5) for k in range(2, 11)]
        lines += [((k - 0.5) * shaft, 0.4 * rattle / k**0.5) for k in range(1, 11)]
    path = specimen_stream(rig, "lines", axis)
    for turns, amplitude in lines:
        yield turns, amplitude * (scatter(path, 0.2) * scatter(rng, 0.03))
