"""When to try the broker again, and trying it without making anyone wait."""

import logging
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from edge.errors import SpallwatchError
from edge.publish.config import MqttConfig
from edge.publish.link import Link, Will, connect

FIRST_RETRY_S = 0.5
log = logging.getLogger(__name__)


class Reconnector:
    def __init__(
        self, config: MqttConfig, client_id: str, will: Callable[[], Will], wake: Callable[[], None]
    ) -> None:
        self.connections = 0
        self.problem: str | None = None  # why the last attempt failed
        self._config, self._client_id, self._will, self._wake = config, client_id, will, wake
        self._attempt: Future[Link] | None = None
        self._delay_s = FIRST_RETRY_S
        self._retry_at = self._connected_at = 0.0
        self._evictions = 0

    def poll(self) -> Link | None:
        """Call it again and again while there is no link."""
        if self._attempt is None:
            if time.monotonic() >= self._retry_at:
                self._attempt = Future()
                # A daemon, as nothing can interrupt a DNS look-up.
                threading.Thread(target=self._dial, args=[self._attempt], daemon=True).start()
            return None
        if not self._attempt.done():
            return None
        attempt, self._attempt = self._attempt, None
        try:
            link = attempt.result()
        except Exception as error:
            problem = str(error) if isinstance(error, SpallwatchError) else repr(error)
            if problem != self.problem:
                log.warning("%s Messages wait in the outbox.", problem)
            self.problem, self._evictions = problem, 0
            self._back_off()
            return None
        security = "TLS" if self._config.uses_tls else "no TLS"
        log.info("%s: connected (MQTT %s, %s)", self._config.address, link.version, security)
        if link.version == "5":  # so that a stuck broker is not later taken for an old one
            self._config = self._config.model_copy(update={"protocol": "5"})
        self.connections += 1
        self.problem, self._connected_at = None, time.monotonic()
        return link

    def note_end(self, reason: str) -> None:
        log.warning("%s: connection ended (%s)", self._config.address, reason)
        # A rival with our client id is back within its own longest delay.
        if time.monotonic() - self._connected_at > 2 * self._config.retry_max_s + 10:
            self._delay_s, self._evictions = FIRST_RETRY_S, 0
        elif reason == "closed":
            self._evictions += 1
        if reason == "Session taken over" or self._evictions == 2:
            log.error(
                "%s: the broker keeps closing the connection, most likely for a duplicate client "
                "id (%s). Give each agent its own `id` or mqtt.client_id. If it has, look in "
                "the broker's log for a denied topic.",
                self._config.address,
                self._client_id,
            )
        self._back_off()

    def give_up(self) -> None:
        if self._attempt:
            self._attempt.add_done_callback(
                lambda done: None if done.exception() else done.result().drop()
            )

    def _back_off(self) -> None:
        delay_s = min(self._delay_s, self._config.retry_max_s)
        self._retry_at = time.monotonic() + delay_s * random.uniform(0.5, 1)
        self._delay_s = 2 * delay_s

    def _dial(self, attempt: Future[Link]) -> None:
        try:
            attempt.set_result(connect(self._config, self._client_id, self._will))
        except Exception as error:
            attempt.set_exception(error)
        self._wake()
