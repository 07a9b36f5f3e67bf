"""The real driver on an emulated board, and the machines and signals to put on it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.features.signal import Signal
from edge.machine import Machine
from edge.sources.adc import Adc
from edge.sources.choice import open_source
from edge.sources.config import AdcConfig, ReplayConfig
from edge.window import Window
from firmware_interface.driver import Driver
from firmware_interface.emulated_board import BOARDS, Board, EmulatedBoard
from firmware_interface.emulated_chip import EmulatedChip, Pin

ZERO_VOLTS = 1.65
FLAT_OUT = 1e9
# Gains that just hold each rig's largest peak.
VOLTS_PER_UNIT = {"adi": 0.9, "cwru": 0.125, "hit": 2.5, "ims": 0.33, "uestc": 0.15}
WIRES = {"Pi 3": BOARDS["pi3"], "Pi 4": BOARDS["pi4"]} | {
    f"Pi 5, {clocks} clocks a byte": replace(BOARDS["pi5"], clocks_per_byte=clocks)
    for clocks in (8, 8.6, 9, 10)
}


def machine_of(*rates_hz: float, window_s: float = 1, kind: str = "vibration") -> Machine:
    unit = "g" if kind == "vibration" else "A"
    signals = [
        {"name": name, "kind": kind, "unit": unit, "sample_rate_hz": rate_hz}
        for name, rate_hz in zip("abcd", rates_hz, strict=False)
    ]
    return Machine.model_validate(
        {"name": "rig", "bearing": {"model": "6205"}, "window_s": window_s, "signals": signals}
    )


def config_of(machine: Machine, volts_per_unit: float = 1, **settings: object) -> AdcConfig:
    inputs = {
        spec.name: {"channel": channel, "volts_per_unit": volts_per_unit, "zero_volts": ZERO_VOLTS}
        for channel, spec in enumerate(machine.signals)
    }
    return AdcConfig.model_validate({"type": "ads7841", "inputs": inputs, **settings})


def tone(frequency_hz: float, volts: float = 1) -> Pin:
    return lambda times_s: ZERO_VOLTS + volts * np.sin(2 * np.pi * frequency_hz * times_s + 1)


class Bench:
    """The real driver on an emulated board, with functions of time on the pins."""

    def __init__(
        self,
        machine: Machine,
        *pins: Pin,
        config: AdcConfig | None = None,
        board: Board = BOARDS["pi4"],
    ) -> None:
        self.port = EmulatedBoard(EmulatedChip(pins=dict(enumerate(pins))), board)
        self.adc = Adc(config or config_of(machine), machine)
        self._driver = Driver(self.port, self.adc.plan)

    def window(self) -> Window:
        return self.adc.window(self._driver.capture())


def measure_tone(signal: Signal) -> tuple[float, float]:
    """The strongest tone's frequency, and the largest line left once it is taken out, in dBc."""
    frequency_hz = signal.spectrum.peak_hz()
    phases = 2 * np.pi * frequency_hz * np.arange(len(signal.samples)) / signal.rate_hz
    basis = np.stack([np.cos(phases), np.sin(phases)], axis=1)
    weights = np.hanning(len(phases))
    parts = np.linalg.lstsq(basis * weights[:, None], signal.samples * weights, rcond=None)[0]
    rest = Signal(signal.samples - basis @ parts, signal.rate_hz)
    return frequency_hz, float(20 * np.log10(rest.spectrum.amplitudes.max() / np.hypot(*parts)))


def rig_windows(
    folder: Path, machine: Machine, volts_per_unit: float | None = None
) -> Iterator[Window]:
    """Every recording of a rig: from its files, or at a gain through the emulated ADC."""
    names = ["all.csv"] if (folder / "all.csv").exists() else ["baseline.csv", "day-one.csv"]
    for manifest in (folder / name for name in names):
        config = (
            config_of(machine, volts_per_unit, emulate=manifest, pace=FLAT_OUT)
            if volts_per_unit
            else ReplayConfig(type="replay", manifest=manifest, pace=FLAT_OUT)
        )
        with open_source(config, machine) as source:
            yield from source.windows()
