"""A Pi's kernel and SPI controller with the emulated chip on its header: a Port.

It keeps a clock of its own, so a transfer takes no real time.
"""

import ctypes
import errno
import math
import os
import random
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Literal

from firmware_interface.emulated_chip import EmulatedChip, Floats, Integers
from firmware_interface.plan import DMA_RUN_BYTES
from firmware_interface.port import (
    BUFFER_ALIGNMENT,
    SPI_IOC_MESSAGE_1,
    SPI_IOC_TRANSFER,
    divided_clock_hz,
    timeout_s,
)

Fault = Literal[
    "miso_high",
    "miso_low",
    "miso_noise",
    "no_dma",
    "slow_clock",
    "small_bufsiz",
    "stall",
    "timeout",
]
BoardName = Literal["pi3", "pi4", "pi5"]
DEFAULT_CLOCK_HZ = 125_000_000
SET_UP_S = 60e-6
MEAN_WAKE_UP_S = 40e-6
SPLIT_PAUSE_S = 100e-6
STALL_S = 0.02


@dataclass(frozen=True)
class Board:
    core_hz: float  # what the kernel divides from
    slowed_core_hz: float  # what the firmware may drop it to, unknown to the kernel
    clocks_per_byte: float  # with DMA; one more without
    least_dma_bytes: int
    dma_run_bytes: int | None


BOARDS: dict[BoardName, Board] = {
    "pi3": Board(400e6, 250e6, 8, 96, DMA_RUN_BYTES),
    "pi4": Board(500e6, 200e6, 8, 96, DMA_RUN_BYTES),
    # Its pause between bytes is a guess, and its clock is not known to slow at all.
    "pi5": Board(200e6, 100e6, 9, 65, None),
}


@dataclass
class EmulatedBoard:
    chip: EmulatedChip = field(default_factory=EmulatedChip)
    board: Board = BOARDS["pi4"]
    bufsiz: int = 65_536
    faults: set[Fault] = field(default_factory=set)  # may be changed between transfers
    _now_s: float = field(default=0, init=False)
    _random: random.Random = field(default_factory=lambda: random.Random(0), init=False)

    def ioctl(self, request: int, argument: bytearray) -> int:
        if request != SPI_IOC_MESSAGE_1:
            raise _os_error(errno.ENOTTY)
        tx, rx, length, asked_hz, _, _ = SPI_IOC_TRANSFER.unpack(argument)
        asked_hz = asked_hz or DEFAULT_CLOCK_HZ
        bufsiz = 4096 if "small_bufsiz" in self.faults else self.bufsiz
        if math.ceil(length / BUFFER_ALIGNMENT) * BUFFER_ALIGNMENT > bufsiz:
            raise _os_error(errno.EMSGSIZE)

        wire = self._wire(length, asked_hz)
        if "timeout" in self.faults or wire.duration_s > timeout_s(length, asked_hz):
            self._now_s += timeout_s(length, asked_hz)
            raise _os_error(errno.ETIMEDOUT)
        answer = self.chip.exchange(ctypes.string_at(tx, length), wire.clock_end_s)
        ctypes.memmove(rx, self._after_miso(answer), length)
        self._now_s += SET_UP_S + wire.duration_s + self._random.expovariate(1 / MEAN_WAKE_UP_S)
        return int(length)

    def now_s(self) -> float:
        return self._now_s

    def turn(self) -> AbstractContextManager[None]:
        return nullcontext()

    def close(self) -> None:
        pass

    def _wire(self, length: int, asked_hz: int) -> "_Wire":
        board = self.board
        clock_hz = divided_clock_hz(board.core_hz, asked_hz)
        if "slow_clock" in self.faults:
            clock_hz *= board.slowed_core_hz / board.core_hz
        has_dma = length >= board.least_dma_bytes and "no_dma" not in self.faults
        pauses_s = {}
        if run := board.dma_run_bytes:
            pauses_s = dict.fromkeys(range(run, length, run), SPLIT_PAUSE_S)
        if "stall" in self.faults:
            pauses_s[length // 2] = STALL_S
        return _Wire(length, clock_hz, board.clocks_per_byte + (not has_dma), pauses_s)

    def _after_miso(self, answer: bytes) -> bytes:
        if "miso_high" in self.faults:
            return b"\xff" * len(answer)
        if "miso_low" in self.faults:
            return bytes(len(answer))
        if "miso_noise" in self.faults:
            noisy = bytearray(answer)
            for bit in self._random.sample(range(8 * len(answer)), len(answer) // 100):
                noisy[bit // 8] ^= 1 << bit % 8
            return bytes(noisy)
        return answer


@dataclass(frozen=True)
class _Wire:
    """When each clock of one transfer happens."""

    length: int
    clock_hz: float
    clocks_per_byte: float  # those beyond 8 are idle, after the byte
    pauses_s: dict[int, float]  # by the byte that waits

    @property
    def duration_s(self) -> float:
        return self.length * self.clocks_per_byte / self.clock_hz + sum(self.pauses_s.values())

    def clock_end_s(self, clocks: Integers) -> Floats:
        byte = clocks >> 3
        times_s: Floats = (clocks + 1 + byte * (self.clocks_per_byte - 8.0)) / self.clock_hz
        for first_byte, pause_s in self.pauses_s.items():
            times_s[byte >= first_byte] += pause_s
        return times_s


def _os_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
