"""The sampling process. It needs only the standard library and spidev, and waits for nobody.

Standard input brings a pickled (open_port, plan). Standard output takes records: a length, then
a pickled (number, Capture or BusError). A gap in the numbers counts the windows dropped.
"""

import os
import pickle
import queue
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from firmware_interface.ads7841 import BusError
from firmware_interface.driver import Capture, Driver
from firmware_interface.plan import Plan
from firmware_interface.port import Port

RECORD_LENGTH = struct.Struct("=I")
QUEUE_WINDOWS = 4


def main() -> None:
    # A service manager signals every process of a service; only the parent may end this one.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    open_port, plan = pickle.load(sys.stdin.buffer)
    records: queue.Queue[bytes] = queue.Queue(QUEUE_WINDOWS)
    threading.Thread(target=_send, args=(records,), daemon=True).start()
    for numbered in enumerate(_outcomes(open_port, plan)):
        if records.full():
            with suppress(queue.Empty):
                records.get_nowait()
        records.put_nowait(pickle.dumps(numbered))


def _outcomes(open_port: Callable[[], Port], plan: Plan) -> Iterator[Capture | BusError]:
    """After a failure the device is opened afresh, as it may have gone and come back."""
    while True:
        try:
            with closing(open_port()) as port:
                driver = Driver(port, plan)
                while True:
                    yield driver.capture()
        except BusError as error:
            yield error
            time.sleep(plan.window_s)


def _send(records: queue.Queue[bytes]) -> None:
    try:
        while True:
            record = records.get()
            sys.stdout.buffer.write(RECORD_LENGTH.pack(len(record)) + record)
            sys.stdout.buffer.flush()
    finally:
        os._exit(0)  # the parent has gone


if __name__ == "__main__":
    main()
