"""Something optional that a broker may answer by hanging up, as MQTT 3.1.1 lets it."""

import logging
import math
import time

PROOF_S = 30.0  # a connection that lasts this long after the try has not ended because of it
FIRST_REST_S = 10.0
LONGER_BY = 6
LONGEST_REST_S = 86_400.0
log = logging.getLogger(__name__)


class Trial:
    """From its second failure in a row, or `rests_at_once` from its first, it rests ever longer,
    so that all else gets through."""

    def __init__(self, what: str, fix: str, *, rests_at_once: bool = False) -> None:
        self._what, self._fix = what, fix
        self._rest_s = self._least_rest_s = FIRST_REST_S if rests_at_once else 0
        self._rests_until = -math.inf
        self._tried_at: float | None = None

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._rests_until

    def try_on_new_connection(self) -> bool:
        """For what can be tried only then. False if it rests."""
        self.note_new_connection()
        if may_try := not self.is_resting:
            self.note_try()
        return may_try

    def note_try(self) -> None:
        if self._tried_at is None:
            self._tried_at = time.monotonic()

    def note_pass(self) -> None:
        self._tried_at, self._rest_s = None, self._least_rest_s

    def note_still_connected(self) -> None:
        if self._tried_at is not None and time.monotonic() - self._tried_at > PROOF_S:
            self.note_pass()

    def note_new_connection(self) -> None:
        if self._tried_at is not None:
            if self._rest_s:
                text = "The broker seems to hang up on %s. The next try is in %.0f s. %s"
                log.warning(text, self._what, self._rest_s, self._fix)
            self._tried_at, self._rests_until = None, time.monotonic() + self._rest_s
            self._rest_s = min(LONGEST_REST_S, LONGER_BY * self._rest_s or FIRST_REST_S)
