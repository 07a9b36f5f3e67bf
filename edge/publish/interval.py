"""Which windows' health messages go out."""

import time

from edge.messages.fields import HELD_CODES, Message

# A change in any of these goes out at once. The others are readings, which may wait.
NEWS = (
    *HELD_CODES,
    "state",
    "device_status",
    "bearing",
    "severity_level",
    "trend",
    "advice",
    "since_ts",
    "clock_synced",
)
EARLY_SHARE = 0.01  # of the interval; without it, jitter would often add a whole window


class Interval:
    def __init__(self, interval_s: float | None) -> None:
        self._least_s = (interval_s or 0) * (1 - EARLY_SHARE)
        self._sent: Message = {}
        self._sent_at = 0.0

    def is_due(self, message: Message) -> bool:
        if not self._sent or any(message[key] != self._sent[key] for key in NEWS):
            return True
        # A playback's windows have a time of their own, which may run faster or slower.
        windows_s = abs(message["ts"] - self._sent["ts"]) / 1000
        return bool(max(windows_s, time.monotonic() - self._sent_at) >= self._least_s)

    def note_sent(self, message: Message) -> None:
        self._sent, self._sent_at = message, time.monotonic()
