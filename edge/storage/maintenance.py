"""The time in which nothing is judged. It outlasts a restart, and always ends by itself."""

import logging
import math
import time
from contextlib import suppress
from pathlib import Path

from edge.errors import SpallwatchError
from edge.storage.requests import Maintenance, RequestFile

log = logging.getLogger(__name__)


class MaintenanceTimer:
    """If its file cannot be read, the machine is judged."""

    def __init__(self, folder: Path) -> None:
        self._requests = RequestFile(folder, Maintenance)
        self._stored = RequestFile(folder, Maintenance, "maintenance.json")
        self._standing: Maintenance | None = None
        self._ends_at = 0.0
        with suppress(OSError, SpallwatchError):
            self._start(self._stored.read())

    @property
    def reason(self) -> str:
        """Empty if there is no maintenance."""
        if not self._standing:
            return ""
        answer, minutes = self._standing.answer, math.ceil((self._ends_at - time.monotonic()) / 60)
        said = ": ".join(filter(None, (answer.sender, answer.note)))
        return f"in maintenance for {max(minutes, 1)} min more" + f" ({said})" * bool(said)

    def take_request(self) -> Maintenance | None:
        """One that `spallwatch maintenance` has left."""
        with suppress(OSError, SpallwatchError):
            request = self._requests.read()
            self._requests.remove()
            return request
        return None

    def begin(self, request: Maintenance) -> None:
        """It replaces any that stands, so 0 minutes end that."""
        self._start(request)
        try:
            if self._standing:
                self._stored.write(request)
            else:
                self._stored.remove()
        except OSError as error:
            log.warning("The change of maintenance would not outlast a restart: %s", error.strerror)

    def end_if_due(self) -> bool:
        is_due = self._standing is not None and time.monotonic() >= self._ends_at
        if is_due:
            self.begin(Maintenance())
        return is_due

    def _start(self, request: Maintenance) -> None:
        # A Pi's clock may be behind after a power cut. That must not add to what was asked for.
        passed_s = max(time.time() - request.answer.ts_ms / 1000, 0)
        self._ends_at = time.monotonic() + 60 * request.minutes - passed_s
        self._standing = request if request.minutes else None
