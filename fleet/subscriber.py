"""The sessions at the broker. A message is acknowledged only once it is on disk."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

from edge.mqtt.config import MqttConfig
from edge.mqtt.link import Link, Received
from edge.mqtt.reconnector import Reconnector
from fleet.intake import Intake
from fleet.registry import Registry

SESSION_S = 7 * 86_400
POLL_S = 0.05
GATHER_S = 0.05
MOST_BATCHED = 200
GOODBYE_S = 5
log = logging.getLogger(__name__)


class Subscriber:
    """A session for each QoS: mosquitto 2.0.11 fails to deliver part of a queue that holds both."""

    def __init__(self, mqtt: MqttConfig, registry: Registry) -> None:
        self.sessions = [_Session(mqtt, registry, qos) for qos in (0, 1)]

    def run(self, stop: threading.Event) -> None:
        with ThreadPoolExecutor() as pool:
            try:
                for done in as_completed([pool.submit(each.run, stop) for each in self.sessions]):
                    done.result()
            finally:
                stop.set()


class _Session:
    def __init__(self, mqtt: MqttConfig, registry: Registry, qos: int) -> None:
        self._mqtt, self._registry, self._qos = mqtt, registry, qos
        self.intake = Intake(registry, mqtt.topic_prefix)
        client_id = f"{registry.store.client_id}-{qos}"
        self._reconnector = Reconnector(mqtt, client_id, session_s=SESSION_S)
        self._problem: str | None = "not connected yet"
        registry.note_link(self._problem, qos)

    def run(self, stop: threading.Event) -> None:
        reconnector = self._reconnector
        while not stop.is_set():
            if link := reconnector.poll():
                self._follow(link, stop)
                reconnector.note_end()
                continue
            if reconnector.problem not in (None, self._problem):
                self._note_link(reconnector.problem)
            time.sleep(POLL_S)
        reconnector.give_up()

    def _follow(self, link: Link, stop: threading.Event) -> None:
        self.intake.note_new_connection()
        backlog = self.intake.backlog
        for topic in self.intake.topics[self._qos]:
            (link.subscribe if self._qos else link.subscribe_at_qos_0)(topic)
        self._note_link(None)
        while not link.lost and not stop.is_set():
            if batch := self._gather(link):
                for request in self.intake.store(batch):
                    link.publish_unanswered(*request)
                for message in batch:
                    link.acknowledge(message)
                backlog.note_acknowledged()
            else:
                backlog.note_idle()
        if not stop.is_set():
            self._note_link(f"{self._mqtt.address}: the connection ended ({link.lost})")
        # Sparkplug data that is already on its way would not be sent again.
        link.hang_up()
        deadline = time.monotonic() + GOODBYE_S
        while not link.lost and time.monotonic() < deadline:
            self.intake.store(self._gather(link))
        link.drop()

    def _gather(self, link: Link) -> list[Received]:
        """What has come, for one write to the disk."""
        batch: list[Received] = []
        events = link.poll(POLL_S)
        deadline = time.monotonic() + GATHER_S
        while events:
            for event in events:
                if isinstance(event, Received):
                    batch.append(event)
                elif event.denial:
                    log.warning("The broker denied the topic %s (%s).", event.topic, event.denial)
                    with self._registry.lock:
                        self._registry.denied[self._qos].add(event.topic)
            has_room = len(batch) < MOST_BATCHED and time.monotonic() < deadline
            events = link.poll(0) if has_room else []
        return batch

    def _note_link(self, problem: str | None) -> None:
        with self._registry.lock:
            before, self._problem = self._registry.broker_problem, problem
            self._registry.note_link(problem, self._qos)
            after = self._registry.broker_problem
        if not after:
            log.info("Connected to %s", self._mqtt.address)
        elif problem and after != before:
            log.warning("No broker: %s", problem)
