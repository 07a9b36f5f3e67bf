"""What every source offers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

from edge.window import Window

STOP_POLL_S = 0.05


class Source(ABC):
    is_playback: bool
    _is_stopped = False  # a plain flag, since a lock could deadlock in a signal handler

    @abstractmethod
    def windows(self) -> Iterator[Window]:
        """Ends only at a playback's end or after `stop`. A failure gives a flawed window."""

    @abstractmethod
    def info(self) -> dict[str, Any]:
        """Rates and counts, fit for JSON."""

    def stop(self) -> None:
        """Safe in a signal handler and from another thread."""
        self._is_stopped = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _sleep_until(self, monotonic_s: float) -> None:
        while not self._is_stopped and (left_s := monotonic_s - time.monotonic()) > 0:
            time.sleep(min(left_s, STOP_POLL_S))
