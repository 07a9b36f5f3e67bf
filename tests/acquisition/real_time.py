"""An emulated board for the sampling process, which imports this module to unpickle it."""

import time

from firmware_interface.ads7841 import BusError
from firmware_interface.emulated_board import EmulatedBoard
from firmware_interface.emulated_chip import EmulatedChip
from harness.bench import tone


class RealTimeBoard(EmulatedBoard):
    """Takes as long as the wire would. Each file in its folder is a fault."""

    def __init__(self, folder):
        if (folder / "unplugged").exists():
            raise BusError("the SPI device cannot be opened", "Plug it in.")
        super().__init__(EmulatedChip(pins={0: tone(1000)}))
        self.folder = folder

    def ioctl(self, request, argument):
        self.faults = {path.name for path in self.folder.iterdir()}
        start_s = self.now_s()
        count = super().ioctl(request, argument)
        time.sleep(self.now_s() - start_s)
        with (self.folder.parent / "transfers").open("a") as tally:
            tally.write(".")
        return count
