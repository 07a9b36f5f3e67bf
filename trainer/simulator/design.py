"""How a machine and its sensor are built. The defaults are the papers' rig."""

from dataclasses import dataclass
from typing import NamedTuple

from edge.machine.bearings import Bearing

RATED_HZ = 60.0
RATED_RPM = 3450.0
RATED_SLIP_HZ = RATED_HZ - RATED_RPM / 60
ROTOR_BARS = 28


class Mode(NamedTuple):
    hz: float
    damping: float  # a share of the critical
    weight: float


@dataclass(frozen=True)
class Drive:
    """What turns the shaft, and what the shaft turns. Amplitudes are peaks at full speed."""

    rated_hz: float = RATED_HZ  # of the supply
    slip_hz: float = RATED_SLIP_HZ  # at rated torque
    full_speed_hz: float = RATED_HZ  # of the shaft
    reduction: float = 1  # the motor's turns for one of the shaft
    carrier_hz: float = 5000  # the inverter's switching
    carrier_g: float = 0.02  # 0 on the mains
    belt_order: float = 0.29  # 0 with no belt
    shaft_gain: float = 1  # on what imbalance, misalignment and the belt give
    magnetic_gain: float = 1
    # Order and g of all else that turns: here an alternator and the fan's blades.
    driven: tuple[tuple[float, float], ...] = (
        *((k * 1.37, 0.04 / k**0.5) for k in (1, 2, 12)),
        (7, 0.02),
    )
    # Order and depth of what else makes the noise swell, such as vanes or a wavy race.
    swells: tuple[tuple[float, float], ...] = ()
    hum_depth: float = 0  # the same at twice the supply frequency


@dataclass(frozen=True)
class Frame:
    """The way from the bearing to the sensor, and the noise that takes it."""

    friction_g_per_root_hz: float = 8e-4  # of a good steel bearing at full speed
    load_share: float = 0.3  # how much rated torque adds to it
    # The frame and end shield, then the bearing's rings.
    modes: tuple[Mode, ...] = (
        Mode(290, 0.06, 0.2),
        Mode(480, 0.05, 0.25),
        Mode(720, 0.05, 0.3),
        Mode(1020, 0.04, 0.3),
        Mode(1550, 0.04, 0.35),
        Mode(2300, 0.04, 0.3),
        Mode(3600, 0.03, 0.35),
        Mode(6800, 0.03, 0.3),
    )
    direct: float = 0  # the share of a force that arrives past the modes
    colour_db: tuple[float, ...] = (0,)  # of the noise, at even steps up to 12 kHz
    damage_modes: tuple[Mode, ...] = ()  # those that damage rings, if not the frame's
    stray_tones: tuple[tuple[float, float], ...] = ()  # Hz and g, from neighbours that never stop


@dataclass(frozen=True)
class Sensor:
    """An accelerometer with its mounting and its converter."""

    noise_g_per_root_hz: float = 7e-5
    noise_top_hz: float | None = None  # where its own filter cuts that noise
    mounting_hz: float | None = None  # a pad or a magnet rings here, and passes little above
    step_g: float = 0  # of the converter
    range_g: float | None = None  # beyond it, it clips


@dataclass(frozen=True)
class Design:
    drive: Drive = Drive()
    frame: Frame = Frame()
    sensor: Sensor = Sensor()
    bearing: Bearing | None = None  # if it is not the machine file's


PAPERS = Design()
