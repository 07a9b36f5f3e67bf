import numpy as np
import pytest

from edge.commissioning.window_checks import check_minus_inputs
from edge.sources.config import AdcConfig
from firmware_interface.emulated_board import EmulatedBoard
from firmware_interface.emulated_chip import EmulatedChip

SINGLE = {"channel": 0, "volts_per_unit": 0.1, "zero_volts": 0.8}
PAIR = SINGLE | {"channel": 3, "differential": True}


def checked(rest_volts, hum_volts=0, vref_volts=3.3, faults=()):
    config = AdcConfig(type="ads7841", vref_volts=vref_volts, inputs={"a": SINGLE, "b": PAIR})
    pins = {
        2: lambda times_s: rest_volts + hum_volts * np.sin(2 * np.pi * 50 * times_s),
        3: lambda times_s: np.full(len(times_s), rest_volts + 0.8),
    }
    board = EmulatedBoard(EmulatedChip(vref_volts, pins), bufsiz=4096, faults=set(faults))
    (result,) = check_minus_inputs(config, lambda _: board)
    return result


@pytest.mark.parametrize(
    ("rest_volts", "hum_volts", "passes"),
    [(0, 0, True), (1.2, 0, True), (1.65, 0, False), (1.2, 0.1, False)],
)
def test_the_minus_pin_must_stay_under_its_limit(rest_volts, hum_volts, passes):
    result = checked(rest_volts, hum_volts)
    assert result.passed == passes
    assert f"b: channel 2 reaches {rest_volts + hum_volts:.2f} V" in result.detail


def test_a_pin_beyond_a_low_reference_is_not_given_a_voltage():
    result = checked(1.65, vref_volts=1)
    assert result.warns
    assert "not measured" in result.detail


@pytest.mark.parametrize(("fault", "words"), [("miso_high", "framing"), ("timeout", "timed out")])
def test_a_fault_of_the_bus_is_not_taken_for_a_voltage(fault, words):
    result = checked(0, faults=[fault])
    assert not result.passed
    assert words in result.detail
