"""The agent's log: changes of state, and not too many of them."""

import logging
import time
from collections import deque

from edge.publish.health import Health
from edge.service.notify import notify

log = logging.getLogger(__name__)

BURST_LINES = 20
BURST_S = 600


class ChangeLog:
    """A loose wire can change the state with every window, which would wear out the SD card."""

    def __init__(self) -> None:
        self._state: object = None
        self._bearing: object = None
        self._logged_s: deque[float] = deque(maxlen=BURST_LINES)
        self._unlogged = 0

    def note(self, health: Health) -> None:
        state = (health.state, health.fault, health.device_status)
        bearing = (health.bearing_state_code, health.bearing_fault_code)
        fault = f" ({health.fault})" if health.fault_code else ""
        line = f"{health.state.label}{fault}: {health.reason}"
        if state != self._state:
            self._unlogged += 1
            notify(f"STATUS={line}")
        now_s = time.monotonic()
        has_room = len(self._logged_s) < BURST_LINES or now_s - self._logged_s[0] > BURST_S
        if self._unlogged and (has_room or bearing != self._bearing):
            skipped = self._unlogged - 1
            log.info("%s%s", line, f" (after {skipped} changes not logged)" if skipped else "")
            self._logged_s.append(now_s)
            self._unlogged = 0
        self._state, self._bearing = state, bearing
