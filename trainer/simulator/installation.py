"""A whole installation from one seed: the machine, its sensors, and the files that describe it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from edge.machine import Machine, SignalSpec
from edge.machine.bearings import Bearing, Geometry
from edge.machine.component import Shaft
from edge.sources.speed import SpeedConfig
from trainer.simulator.chance import log_uniform, one_of, stream
from trainer.simulator.design import Design, Drive, Frame, Mode, Sensor
from trainer.simulator.rig import Operation, Rig, Technology

RATES_HZ = (3000, 10_000)
CURRENT_RATE_HZ = 3000
CARRIERS_HZ = (2000, 2500, 3000, 4000, 5000, 8000, 16_000)
PAPERS_IMBALANCE_G = 0.09
MM_S2_PER_G = 9807


@dataclass(frozen=True)
class Installation:
    seed: int
    machine: Machine  # as its user describes it, which may leave out the bearing or a shaft
    speed: SpeedConfig
    rig: Rig  # while it is healthy
    usual: Operation

    @property
    def rpm(self) -> float:
        """In its usual operation, but for the slip."""
        drive = self.rig.design.drive
        return 60 * drive.full_speed_hz * self.usual.supply_hz / drive.rated_hz

    @property
    def has_inverter(self) -> bool:
        return bool(self.rig.design.drive.carrier_g)

    def at_rate(self, rate_hz: float) -> "Installation":
        """The same machine, with its vibration sampled at this rate."""
        signals = tuple(
            each.model_copy(update={"sample_rate_hz": rate_hz}) if each.unit == "g" else each
            for each in self.machine.signals
        )
        return replace(self, machine=self.machine.model_copy(update={"signals": signals}))


def draw_installation(seed: int) -> Installation:
    rng = stream("installation", seed)
    bearing = _bearing(rng)
    rated_hz, pole_pairs = one_of(rng, (50, 60)), one_of(rng, (1, 1, 1, 2, 2, 2, 2, 3, 3, 4))
    motor_hz = rated_hz / pole_pairs
    is_geared = rng.random() < 0.15
    shaft_hz = log_uniform(rng, 1.04, 10) if is_geared else motor_hz
    has_inverter = rng.random() < 0.5
    speed_share = rng.uniform(max(0.4, 1.04 / shaft_hz), 1) if has_inverter else 1

    # Slower machines are quieter.
    friction = log_uniform(rng, 2e-4, 4e-3) * math.sqrt(shaft_hz / 30)
    noise_g = friction * math.sqrt(4000)
    driven, swells, shafts = _driven(rng, shaft_hz, motor_hz if is_geared else 0, noise_g)
    if rng.random() < 0.3:  # no race is quite round
        swells += [(order, rng.uniform(0, 0.08)) for order in bearing.fault_orders.values()]
    drive = Drive(
        rated_hz=rated_hz,
        slip_hz=rated_hz * rng.uniform(0.01, 0.04),
        full_speed_hz=shaft_hz,
        reduction=motor_hz / shaft_hz,
        carrier_hz=one_of(rng, CARRIERS_HZ),
        carrier_g=has_inverter * noise_g * log_uniform(rng, 0.02, 0.7),
        belt_order=rng.uniform(0.15, 0.7) * any(each.slip for each in shafts),
        shaft_gain=_peak_g(log_uniform(rng, 0.2, 1.5), shaft_hz) / PAPERS_IMBALANCE_G,
        magnetic_gain=log_uniform(rng, 0.1, 1.5),
        driven=tuple(driven),
        swells=tuple(swells),
        hum_depth=rng.uniform(0, 0.2) * (rng.random() < 0.4),
    )
    rig = Rig(
        specimen=seed,
        motor=seed,
        technology=one_of(rng, (*[Technology.METALLIC] * 4, Technology.HYBRID, Technology.CERAMIC)),
        sensor_bandwidth_hz=one_of(rng, (1450, 2400, 6000, 11_000, 11_000)),
        pole_pairs=pole_pairs,
        design=Design(drive, _frame(rng, friction, noise_g), _sensor(rng, noise_g), bearing),
    )
    usual = Operation(rated_hz * speed_share, load=rng.uniform(0.3, 1))
    if has_inverter and rng.random() < 0.2:
        swing, swing_hz = log_uniform(rng, 0.005, 0.05), log_uniform(rng, 0.2, 1.5)
        usual = replace(usual, speed_swing=swing, speed_swing_hz=swing_hz)
    if rng.random() < 0.2:
        swing, swing_hz = rng.uniform(0.1, 0.6), log_uniform(rng, 0.1, 10)
        usual = replace(usual, load_swing=swing, load_swing_hz=swing_hz)

    has_current = not is_geared and rng.random() < 0.25
    machine = Machine(
        name=f"simulated-{seed}",
        bearing=(bearing if rng.random() < 0.75 else Bearing(),),
        shafts=tuple(shafts) if rng.random() < 0.5 else (),
        signals=_signals(rng, has_current=has_current),
    )
    rated_rpm = 60 * shaft_hz * (1 - drive.slip_hz / rated_hz)
    speed: dict[str, object] = {"rpm": rated_rpm}
    if has_inverter and has_current:
        speed = {"from": "current", "rated_rpm": rated_rpm, "rated_hz": rated_hz}
    elif has_inverter:
        speed = {"from": "mqtt", "topic": "speed"}
    return Installation(seed, machine, SpeedConfig.model_validate(speed), rig, usual)


def draw_modes(rng: Generator, count: int, lowest_hz: float) -> tuple[Mode, ...]:
    return tuple(
        Mode(log_uniform(rng, lowest_hz, 9000), rng.uniform(0.02, 0.1), rng.uniform(0.1, 0.4))
        for _ in range(count)
    )


def _bearing(rng: Generator) -> Bearing:
    elements = int(rng.integers(7, 14))
    # The elements fill from a half to two thirds of the pitch circle.
    element_mm = round(100 * math.pi * rng.uniform(0.5, 0.67) / elements, 1)
    return Bearing(geometry=Geometry(elements=elements, element_mm=element_mm, pitch_mm=100))


def _peak_g(velocity_mm_s: float, hz: float) -> float:
    return math.sqrt(2) * velocity_mm_s * 2 * math.pi * hz / MM_S2_PER_G


def _driven(
    rng: Generator, shaft_hz: float, geared_motor_hz: float, noise_g: float
) -> tuple[list[tuple[float, float]], list[tuple[float, float]], list[Shaft]]:
    """The tones and swells of a belt drive, gears or vanes, and their shafts."""

    def tone(order: float, times_noise: float) -> tuple[float, float]:
        return order, min(times_noise * noise_g, _peak_g(1.5, order * shaft_hz))

    kind = "gears" if geared_motor_hz else one_of(rng, ("coupling", "belt", "gears", "vanes"))
    ratio = geared_motor_hz / shaft_hz or round(log_uniform(rng, 0.3, 2), 3)
    strength = log_uniform(rng, 0.2, 2)
    if kind == "vanes":
        vanes = int(rng.integers(3, 13))
        tones = [tone(k * vanes, strength / k) for k in (1, 2, 3)]
        return tones, [(vanes, rng.uniform(0, 0.3))], [Shaft(name="pump", ratio=1, vanes=vanes)]
    tones = [tone(k * ratio, strength / k / 2) for k in (1, 2)]
    if kind == "belt":
        return tones, [(ratio, rng.uniform(0, 0.1))], [Shaft(name="fan", ratio=ratio)]
    if kind == "gears":
        teeth = int(rng.integers(15, 50))
        for k in (1, 2):  # no gear runs quite true, so the mesh has sidebands
            mesh, sides = k * teeth * ratio, strength / k * log_uniform(rng, 0.03, 0.3)
            tones += [tone(mesh, strength / k), *(tone(mesh + s, sides) for s in (-1, 1, ratio))]
        return tones, [], [Shaft(name="gear", ratio=ratio, teeth=teeth)]
    return [], [], []


def _frame(rng: Generator, friction: float, noise_g: float) -> Frame:
    stray_hz = (log_uniform(rng, 20, 4000) for _ in range(one_of(rng, (0, 0, 1, 2, 3))))
    return Frame(
        friction_g_per_root_hz=friction,
        load_share=log_uniform(rng, 0.1, 1),
        modes=draw_modes(rng, int(rng.integers(3, 9)), 200),
        direct=rng.uniform(0.1, 0.5),
        colour_db=tuple(np.cumsum(rng.normal(0, 2, 24)).tolist()),
        stray_tones=tuple(
            (hz, min(noise_g * log_uniform(rng, 0.01, 0.3), _peak_g(0.5, hz))) for hz in stray_hz
        ),
    )


def _sensor(rng: Generator, noise_g: float) -> Sensor:
    range_g = 2 + noise_g * log_uniform(rng, 30, 300)
    return Sensor(
        noise_g_per_root_hz=log_uniform(rng, 2e-5, 3e-4),
        noise_top_hz=one_of(rng, (None, 1000, 2400)),
        mounting_hz=one_of(rng, (None, None, log_uniform(rng, 2000, 8000))),
        step_g=2 * range_g / 2 ** one_of(rng, (10, 12, 12, 16)),
        range_g=range_g,
    )


def _signals(rng: Generator, *, has_current: bool) -> tuple[SignalSpec, ...]:
    axes: Sequence[str] = "xyz"[: one_of(rng, (1, 1, 1, 1, 2, 2, 3))]
    rate_hz = one_of(rng, RATES_HZ)
    vibrations = tuple(
        SignalSpec(name=f"vib_{axis}", kind="vibration", unit="g", sample_rate_hz=rate_hz)
        for axis in axes
    )
    current = SignalSpec(name="current", kind="current", unit="A", sample_rate_hz=CURRENT_RATE_HZ)
    return (*vibrations, current) if has_current else vibrations
