"""Tells the messages that waited at the broker from those of the present."""

import time

from edge.messages.fields import Message
from edge.messages.sparkplug.payload import now_ms
from edge.mqtt.link import Received

PAUSE_S = 0.3
LONGEST_S = 300


class Backlog:
    """Of one connection. MQTT does not mark its end, so the first of these signs must do."""

    def __init__(self) -> None:
        self.is_over = False
        self._connected_ms = now_ms()
        self._connected_at = self._busy_at = time.monotonic()

    def note_message(self, message: Received) -> None:
        """A retained one at QoS 1 answers our subscription, and has queued behind the rest."""
        self.is_over |= message.retained and bool(message.receipt)
        self.is_over |= time.monotonic() - self._connected_at > LONGEST_S

    def note_health(self, health: Message) -> None:
        self.is_over |= self._connected_ms < health["ts"] <= now_ms()

    def note_acknowledged(self) -> None:
        self._busy_at = time.monotonic()

    def note_idle(self) -> None:
        self.is_over |= time.monotonic() - self._busy_at > PAUSE_S
