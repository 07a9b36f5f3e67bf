"""Gets the newest evidence to the broker. It is large, so it must never cost the other messages."""

import logging
from collections.abc import Callable

from edge.mqtt.failures import LIMITS_FIX
from edge.mqtt.link import Answer, Received
from edge.publish.trial import Trial

MOST_BYTES = 60_000
log = logging.getLogger(__name__)

EvidenceSource = Callable[[int], bytes | None]
"""Gives the payload within so many bytes, or None if no part of it fits."""


class EvidenceDelivery:
    def __init__(self) -> None:
        self._source: EvidenceSource | None = None
        self._is_due = False
        self._ticket: int | None = None
        self._trial = Trial("the evidence", f"See to the access list. {LIMITS_FIX}")

    @property
    def is_in_flight(self) -> bool:
        return self._ticket is not None

    def update(self, source: EvidenceSource) -> None:
        self._source, self._is_due = source, True

    def repeat(self) -> None:
        self._is_due = True

    def note_new_connection(self) -> None:
        self._trial.note_new_connection()
        self._ticket, self._is_due = None, True

    def send(self, room_bytes: int, publish: Callable[[bytes], int]) -> bool:
        """`publish` gives the ticket that confirms it. True while that is awaited."""
        if self._source and self._is_due and not self.is_in_flight and not self._trial.is_resting:
            self._is_due = False
            if payload := self._source(min(room_bytes, MOST_BYTES)):
                self._trial.note_try()
                self._ticket = publish(payload)
            else:
                log.warning("No evidence fits in the broker's packets. %s", LIMITS_FIX)
        return self.is_in_flight

    def take(self, event: Received | Answer) -> bool:
        """False if it is about something else."""
        if not isinstance(event, Answer) or event.ticket != self._ticket:
            return False
        self._ticket = None
        self._trial.note_pass()
        return True
