"""A manifest's recordings on the pins of the emulated chip, read by the real driver."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from scipy import fft

from edge.machine import Machine
from edge.sources.adc import Adc, as_device_error
from edge.sources.config import AdcConfig, InputConfig
from edge.sources.replay import ReplaySource
from edge.window import FloatArray, Trace, Window
from firmware_interface.ads7841 import CODES, BusError
from firmware_interface.driver import Driver
from firmware_interface.emulated_board import BOARDS, EmulatedBoard, Fault
from firmware_interface.emulated_chip import EmulatedChip, Pin

UPSAMPLING = 6  # a cubic through points this close errs by under -60 dB at 0.4 of the rate
FLAT_SHARE = 0.84  # of the band that passes; the soft edge above keeps ringing short
NOISE_CODES = 0.4
HUM_HZ = 50
HUM_VOLTS = 0.1


class EmulatedSource(ReplaySource):
    """Each recorded window drives the pins for one transfer, so none is spent or dropped."""

    def __init__(self, manifest: Path, config: AdcConfig, machine: Machine) -> None:
        super().__init__(manifest, config.pace, machine)
        self.adc = Adc(config, machine)
        board = BOARDS[config.emulator.board]
        if config.emulator.clocks_per_byte:
            board = replace(board, clocks_per_byte=config.emulator.clocks_per_byte)
        self._config = config
        self._random = np.random.default_rng(0)
        self._port = EmulatedBoard(EmulatedChip(config.vref_volts), board, config.emulator.bufsiz)
        with as_device_error("the emulated ADC"):
            self._driver = Driver(self._port, self.adc.plan)

    def windows(self) -> Iterator[Window]:
        for number, recorded in enumerate(super().windows()):
            faults = {fault.kind for fault in self._config.emulator.faults if fault.is_on(number)}
            self._port.faults = {fault for fault in get_args(Fault) if fault in faults}
            self._port.chip.pins = pins = {
                wiring.channel: self._pin(recorded.traces[name], wiring)
                for name, wiring in self._config.inputs.items()
            }
            first = next(iter(self._config.inputs.values()))
            for fault in sorted(faults):
                pins[first.channel] = _with_fault(pins[first.channel], fault, first)
            try:
                window = self.adc.window(self._driver.capture())
            except BusError as error:
                window = self.adc.window(error)
            flaws = recorded.flaws + window.flaws
            yield replace(window, start_ms=recorded.start_ms, rpm=recorded.rpm, flaws=flaws)

    def info(self) -> dict[str, Any]:
        return {"type": "emulated ads7841", **self.adc.info(), "dropped_windows": 0}

    def _pin(self, trace: Trace, wiring: InputConfig) -> Pin:
        volts = wiring.volts(trace.samples)
        # On a real board, noise keeps the faintest live signal from reading as a dead one.
        noise_volts = NOISE_CODES * self._config.vref_volts / CODES
        if np.ptp(volts) > 0 and volts.std() < noise_volts:
            volts += self._random.normal(0, noise_volts, len(volts))
        plan = self.adc.plan
        wire_rate_hz = plan.rate_hz(wiring.adc_input, plan.bytes_per_s)
        return _smooth_pin(Trace(volts, trace.rate_hz), wire_rate_hz)


def _smooth_pin(volts: Trace, wire_rate_hz: float) -> Pin:
    """The waveform between the samples, behind an ideal anti-alias filter.

    Past its ends it is reflected.
    """
    duration_s = len(volts.samples) / volts.rate_hz
    terms = fft.dct(volts.samples, norm="forward")[: round(duration_s * wire_rate_hz)]
    flat = round(FLAT_SHARE * len(terms))
    terms[flat:] *= np.cos(np.linspace(0, np.pi / 2, len(terms) - flat)) ** 2
    count = fft.next_fast_len(UPSAMPLING * len(terms), real=True)
    fine = np.pad(fft.idct(terms.astype(np.float32), n=count, norm="forward"), 2, "symmetric")

    def pin(times_s: FloatArray) -> FloatArray:
        # A cosine transform puts its samples half a step in from each end.
        turns = (times_s + 0.5 / volts.rate_hz) / (2 * duration_s)
        places = 2 * count * np.abs(turns - np.rint(turns)) + 1.5
        at = places.astype(np.intp)
        x = (places - at).astype(np.float32)
        a, b, c, d = fine[at - 1], fine[at], fine[at + 1], fine[at + 2]
        bend = (2 - x) * (a - 2 * b + c) + (1 + x) * (b - 2 * c + d)
        return np.asarray(b + x * (c - b) - x * (1 - x) / 6 * bend, np.float64)

    return pin


def _with_fault(pin: Pin, fault: str, wiring: InputConfig) -> Pin:
    match fault:
        case "lost_bias":
            return lambda times_s: pin(times_s) - wiring.zero_volts
        case "hum":
            return lambda t: wiring.zero_volts + HUM_VOLTS * np.sin(2 * np.pi * HUM_HZ * t)
        case "drop_out":
            return lambda times_s: pin(np.minimum(times_s, 0.8 * times_s[-1]))
    return pin
