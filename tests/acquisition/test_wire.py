"""The protocol, the emulated chip and the emulated kernel."""

import errno
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.sources.adc import Adc
from firmware_interface.ads7841 import BusError, Input, command_stream
from firmware_interface.driver import Capture, Timing, transfer
from firmware_interface.emulated_board import BOARDS, EmulatedBoard
from firmware_interface.emulated_chip import EmulatedChip
from harness.bench import config_of, machine_of

HELD_CODES = (0xABC, 0x123, 0x800, 0xFFF)
VOLTS_PER_CODE = 3.3 / 4096

# Worked out from the chip's framing rules; not captured from one.
GOLDEN = {
    "97 00 00": "00 55 E0",
    "D7 00 00": "00 09 18",
    "A7 00 00": "00 40 00",
    "E7 00 00": "00 7F F8",
    "94 00 00": "00 55 E0",
    "9F 00 00": "00 55 80",
    "97 00 D7 00 A7 00 E7 00 00": "00 55 E0 09 18 40 00 7F F8",
    "A7 00 97 00 A7 00 D7 00 00": "00 40 00 55 E0 40 00 09 18",
    "97 00 00 00 D7 00 00": "00 55 E0 00 00 09 18",
    "97 01 AE 02 9C 00 00": "00 55 E0 12 31 00 00",
}


def board_holding(codes=HELD_CODES, mode_pin_high=True):
    pins = {
        channel: lambda times_s, code=code: np.full(len(times_s), code * VOLTS_PER_CODE)
        for channel, code in enumerate(codes)
    }
    return EmulatedBoard(EmulatedChip(pins=pins, mode_pin_high=mode_pin_high))


def answer(board, sent):
    return transfer(board, bytes.fromhex(sent), 500_000)[0].hex(" ").upper()


@pytest.mark.parametrize(("sent", "received"), GOLDEN.items())
def test_emulator_gives_the_golden_vectors(sent, received):
    assert answer(board_holding(), sent) == received


def test_lowest_bit_and_mode_pin():
    assert answer(board_holding([1]), "97 00 00") == "00 00 08"
    assert answer(board_holding(mode_pin_high=False), "9F 00 00") == "00 55 E0"


@pytest.mark.parametrize(
    ("channels", "sent"),
    [
        ((0,), "97 00 00"),
        ((1,), "D7 00 00"),
        ((2,), "A7 00 00"),
        ((3,), "E7 00 00"),
        ((0, 1, 2, 3), "97 00 D7 00 A7 00 E7 00 00"),
        ((2, 0, 2, 1), "A7 00 97 00 A7 00 D7 00 00"),
    ],
)
def test_driver_sends_the_golden_vectors(channels, sent):
    assert command_stream(tuple(map(Input, channels)), 1) == bytes.fromhex(sent)


def test_driver_reads_the_golden_vector():
    machine = machine_of(3000, 3000, 3000, 3000)
    config = config_of(machine)
    adc = Adc(config, machine)
    received = bytes.fromhex(GOLDEN["97 00 D7 00 A7 00 E7 00 00"])
    window = adc.window(Capture(received, 0, 9 / 62_500, Timing(500_000, 8, 62_500, 0)))
    volts = [config.inputs[name].volts(trace.samples)[0] for name, trace in window.traces.items()]
    assert np.array(volts) / VOLTS_PER_CODE == pytest.approx(HELD_CODES)


def test_differential_inputs_subtract_their_pair_and_stop_at_zero():
    commands = [Input(channel, differential=True).command for channel in range(4)]
    assert commands == [0x93, 0xD3, 0xA3, 0xE3]
    received = bytes.fromhex(answer(board_holding(), "93 00 D3 00 A3 00 E3 00 00"))
    assert list(np.frombuffer(received, ">u2", offset=1) >> 3) == [0xABC - 0x123, 0, 0, 0x7FF]


def clock_by_clock(sent, mode_pin_high):
    """A slow and plain chip to hold the quick one against. None for an undefined address."""
    command, dout, deaf, bits = "", "", 0, ""
    for bit in "".join(f"{byte:08b}" for byte in sent):
        bits, dout = bits + (dout[:1] or "0"), dout[1:]
        if deaf:
            deaf -= 1
        elif command or bit == "1":
            command += bit
        if len(command) == 8:
            channel = {"001": 0, "101": 1, "010": 2, "110": 3}.get(command[1:4])
            if channel is None:
                return None
            code = HELD_CODES[channel] - (HELD_CODES[channel ^ 1] if command[5] == "0" else 0)
            width = 8 if mode_pin_high and command[4] == "1" else 12
            command, dout, deaf = "", "0" + f"{max(code, 0):012b}"[:width], width - 5
    return int(bits, 2).to_bytes(len(sent))


COMMANDS = st.builds(
    "{}1{}{:04b}{:07b}".format,
    st.text("0", max_size=9),
    st.sampled_from(["001", "101", "010", "110"]),
    st.integers(0, 15),
    st.sampled_from([0, 0b1110000, 0b1111111]),
)
COMMAND_STREAMS = st.lists(COMMANDS, min_size=1, max_size=12).map(
    lambda commands: np.packbits([int(bit) for bit in "".join(commands)]).tobytes()
)


@pytest.mark.parametrize("mode_pin_high", [False, True])
@pytest.mark.parametrize("streams", [COMMAND_STREAMS, st.binary(min_size=1, max_size=5)])
@given(data=st.data())
def test_any_bytes_are_answered_as_clock_by_clock(streams, mode_pin_high, data):
    sent = data.draw(streams)
    board = board_holding(mode_pin_high=mode_pin_high)
    if expected := clock_by_clock(sent, mode_pin_high):
        assert transfer(board, sent, 500_000)[0] == expected
    else:
        with pytest.raises(ValueError, match="undefined"):
            transfer(board, sent, 500_000)


def sample_times_s(board, conversions, clock_hz):
    seen = []
    chip = EmulatedChip(pins={0: lambda times_s: seen.append(times_s) or times_s})
    port = EmulatedBoard(chip, board, bufsiz=131_072)
    transfer(port, command_stream((Input(0),), conversions), clock_hz)
    return seen[0]


def test_pins_are_sampled_as_the_eighth_clock_ends():
    times_s = sample_times_s(BOARDS["pi4"], 100, 500_000)
    assert times_s == pytest.approx((8 + 16 * np.arange(100)) / 500_000)


@pytest.mark.parametrize(
    ("name", "clocks_per_byte", "frames_per_s"),
    [("pi4", 8, 2998.46), ("pi5", 8, 2997.60), ("pi5", 9, 2664.53), ("pi5", 10, 2398.08)],
)
def test_divider_rounds_up_and_idle_clocks_slow_the_wire(name, clocks_per_byte, frames_per_s):
    board = replace(BOARDS[name], clocks_per_byte=clocks_per_byte)
    steps_s = np.diff(sample_times_s(board, 100, 144_000))
    assert 1 / (3 * steps_s) == pytest.approx(frames_per_s, abs=0.01)


@pytest.mark.parametrize(("name", "seams"), [("pi4", [65_532 // 2 - 1]), ("pi5", [])])
def test_long_transfer_is_split_where_dma_ends(name, seams):
    steps_s = np.diff(sample_times_s(BOARDS[name], 36_000, 500_000))
    assert list(np.flatnonzero(steps_s > 1.5 * steps_s[0])) == seams


def test_bufsiz_counts_in_blocks_of_128():
    assert len(transfer(EmulatedBoard(bufsiz=4000), bytes(3968), 500_000)[0]) == 3968
    with pytest.raises(BusError, match=r"spidev\.bufsiz=65536") as raised:
        transfer(EmulatedBoard(bufsiz=4000), bytes(3969), 500_000)
    assert raised.value.__cause__.errno == errno.EMSGSIZE


def test_idle_core_clock_times_out_a_pi4_and_only_slows_a_pi3():
    with pytest.raises(BusError, match="core_freq_min") as raised:
        transfer(EmulatedBoard(faults={"slow_clock"}), bytes(62_500), 500_000)
    assert raised.value.__cause__.errno == errno.ETIMEDOUT
    pi3 = EmulatedBoard(board=BOARDS["pi3"], faults={"slow_clock"})
    assert transfer(pi3, bytes(62_500), 500_000)[1] == pytest.approx(1.6, abs=0.001)
