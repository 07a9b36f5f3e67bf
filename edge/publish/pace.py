"""How fast a backlog goes out. Few brokers say what rate they take, so it is found by trying."""

import logging
import time

SLOWER_BY = 3
FASTER_BY_A_MINUTE = 1.1
SLOWEST_PER_S = 1.0
log = logging.getLogger(__name__)


class Pace:
    def __init__(self, most_per_s: float) -> None:
        self._most_per_s = self._slowed_per_s = most_per_s
        self._slowed_at = time.monotonic()

    @property
    def per_s(self) -> float:
        minutes = min((time.monotonic() - self._slowed_at) / 60, 1000)  # or the power overflows
        return min(self._most_per_s, self._slowed_per_s * float(FASTER_BY_A_MINUTE**minutes))

    def slow_down(self) -> None:
        self._slowed_per_s = max(SLOWEST_PER_S, self.per_s / SLOWER_BY)
        self._slowed_at = time.monotonic()
        log.warning("The broker may be throttling. The backlog goes on at %.0f/s.", self.per_s)
