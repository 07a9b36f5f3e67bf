"""The minus pin of each differential pair, which no window shows: it holds only the difference."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from edge.commissioning.result import CheckResult
from edge.sources.config import AdcConfig
from firmware_interface.ads7841 import (
    CODE_SHIFT,
    CODES,
    FRAMING_MASK,
    MOST_MINUS_VOLTS,
    Input,
    command_stream,
)
from firmware_interface.driver import PROBE_CLOCK_HZ, transfer
from firmware_interface.errors import BusError
from firmware_interface.port import Port, SpidevPort

STEP = "minus input"
CONVERSIONS = 2000  # three cycles of the mains, and within the default bufsiz


def check_minus_inputs(
    config: AdcConfig, open_port: Callable[[Path], Port] = SpidevPort
) -> Iterator[CheckResult]:
    """Measures each against COM. A running agent takes turns with this on the bus."""
    for name, wiring in config.inputs.items():
        if wiring.differential:
            channel = wiring.adc_input.pins[1]
            try:
                with closing(open_port(config.device)) as port:
                    code = _highest_code(port, channel)
            except BusError as error:
                yield CheckResult(STEP, False, f"{name}: {error.cause}", error.fix)
            else:
                yield _judge(f"{name}: channel {channel}", code, config.vref_volts)


def _highest_code(port: Port, channel: int) -> int:
    with port.turn():
        received, _ = transfer(port, command_stream((Input(channel),), CONVERSIONS), PROBE_CLOCK_HZ)
    words = np.frombuffer(received, ">u2", offset=1)
    if (words & FRAMING_MASK).any():
        raise BusError("the ADC's answers have framing errors", "Check the SPI wires.")
    return int(words.max()) >> CODE_SHIFT


def _judge(pin: str, code: int, vref_volts: float) -> CheckResult:
    volts = code * vref_volts / CODES
    limit = f"(limit {MOST_MINUS_VOLTS:g} V)"
    if code == CODES - 1 and volts <= MOST_MINUS_VOLTS:
        detail = f"{pin} not measured, as it is over vref_volts {limit}"
        return CheckResult(STEP, True, detail, "Use a voltmeter.", warns=True)
    return CheckResult(
        STEP,
        volts <= MOST_MINUS_VOLTS,
        f"{pin} reaches {volts:.2f} V {limit}",
        "Above that the ADC misreads the pair. Wire the minus input to the sensor's ground.",
    )
