"""Telling systemd how the agent is doing. Without systemd, this does nothing."""

import os
import socket
from contextlib import suppress


def notify(*lines: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        address = "\0" + address[1:] if address.startswith("@") else address
        text = "\n".join(" ".join(line.splitlines()) for line in lines)
        # A manager that does not listen must not hold up the measuring.
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(text.encode(errors="replace"), socket.MSG_DONTWAIT, address)


def notify_ready(longest_silence_s: float) -> None:
    """Also lengthens a watchdog that would fire between two long windows."""
    needed_us = round(longest_silence_s * 1e6)
    is_too_short = 0 < int(os.environ.get("WATCHDOG_USEC", 0)) < needed_us
    notify("READY=1", *[f"WATCHDOG_USEC={needed_us}"] * is_too_short)


def feed_watchdog() -> None:
    notify("WATCHDOG=1")
