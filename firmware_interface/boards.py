"""The boards that the emulator can stand in for, and the faults that it can put on the bus."""

from dataclasses import dataclass
from typing import Literal

from firmware_interface.plan import DMA_RUN_BYTES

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
