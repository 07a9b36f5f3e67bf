"""The session at the broker. A message is acknowledged only once it is on disk."""

import logging
import threading
import time

from edge.publish.config import MqttConfig
from edge.publish.link import Link, Received
from edge.publish.reconnector import Reconnector
from fleet.intake import Intake
from fleet.registry import Registry

SESSION_S = 7 * 86_400
POLL_S = 0.05
GATHER_S = 0.05
MOST_BATCHED = 200
GOODBYE_S = 5
LONGEST_CATCH_UP_S = 300  # a busy broker that retains nothing gives no sign of its end
log = logging.getLogger(__name__)


class Subscriber:
    def __init__(self, mqtt: MqttConfig, registry: Registry) -> None:
        self._mqtt, self._registry = mqtt, registry
        self._intake = Intake(registry, mqtt.topic_prefix)
        self._reconnector = Reconnector(mqtt, registry.store.client_id, session_s=SESSION_S)
        self._has_caught_up, self._connected_at = False, 0.0

    def run(self, stop: threading.Event) -> None:
        reconnector = self._reconnector
        while not stop.is_set():
            if link := reconnector.poll():
                self._follow(link, stop)
                reconnector.note_end()
                continue
            if reconnector.problem not in (None, self._registry.broker_problem):
                self._note_link(reconnector.problem)
            time.sleep(POLL_S)
        reconnector.give_up()

    def _follow(self, link: Link, stop: threading.Event) -> None:
        self._has_caught_up, self._connected_at = False, time.monotonic()
        self._note_link(None)
        for topic in self._intake.queued_topics:
            link.subscribe(topic)
        for topic in self._intake.retained_topics:
            link.subscribe_unqueued(topic)
        while not link.lost and not stop.is_set():
            if batch := self._gather(link):
                for request in self._intake.store(batch):
                    link.publish_unanswered(*request)
                for message, _ in batch:
                    link.acknowledge(message)
        if not stop.is_set():
            self._note_link(f"{self._mqtt.address}: the connection ended ({link.lost})")
        # Sparkplug data that is already on its way would not be sent again.
        link.hang_up()
        deadline = time.monotonic() + GOODBYE_S
        while not link.lost and time.monotonic() < deadline:
            self._intake.store(self._gather(link))
        link.drop()

    def _gather(self, link: Link) -> list[tuple[Received, bool]]:
        """Each with whether it is of the present, unlike those that waited for our return.

        Those are over at the first pause, or at a retained `status`, which queues behind them.
        """
        batch: list[tuple[Received, bool]] = []
        started = time.monotonic()
        events = link.poll(POLL_S)
        self._has_caught_up |= not events and time.monotonic() - started >= POLL_S
        self._has_caught_up |= started - self._connected_at > LONGEST_CATCH_UP_S
        deadline = time.monotonic() + GATHER_S
        while events:
            for event in events:
                if isinstance(event, Received):
                    self._has_caught_up |= event.retained and bool(event.receipt)
                    batch.append((event, self._has_caught_up))
                elif event.denial:
                    log.warning("The broker denied the topic %s (%s).", event.topic, event.denial)
                    with self._registry.lock:
                        self._registry.denied.add(event.topic)
            has_room = len(batch) < MOST_BATCHED and time.monotonic() < deadline
            events = link.poll(0) if has_room else []
        return batch

    def _note_link(self, problem: str | None) -> None:
        if problem:
            log.warning("No broker: %s", problem)
        else:
            log.info("Connected to %s", self._mqtt.address)
        with self._registry.lock:
            self._registry.note_link(problem)
