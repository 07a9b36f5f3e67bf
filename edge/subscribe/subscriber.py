"""A subscriber that connects again whenever it has lost the broker."""

import logging
import time
from collections.abc import Collection, Iterator

from edge.mqtt.config import MqttConfig
from edge.mqtt.link import Link, Received
from edge.mqtt.reconnector import Reconnector

POLL_S = 0.05
log = logging.getLogger(__name__)


class Listener(Reconnector):
    def __init__(self, config: MqttConfig, client_id: str, topics: Collection[str]) -> None:
        super().__init__(config, client_id)
        self.link: Link | None = None
        self.denied: set[str] = set()
        self._topics = list(topics)

    def add_topic(self, topic: str) -> None:
        self._topics.append(topic)
        if self.link:
            self.link.subscribe(topic)

    def listen(self, seconds: float) -> Iterator[Received]:
        """Ends early, with `link` None, when the link is lost: no gap goes unseen."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if not self.link and (fresh := self.poll()):
                self.link = fresh
                for topic in self._topics:
                    fresh.subscribe(topic)
            if not (link := self.link):
                time.sleep(POLL_S)
                continue
            for event in link.poll(POLL_S):
                if isinstance(event, Received):
                    yield event
                elif event.denial:
                    self.denied.add(event.topic)
                    log.warning("The broker denied the topic %s (%s).", event.topic, event.denial)
            if link.lost:
                self.link = None
                self.note_end()
                return

    def close(self) -> None:
        self.give_up()
        if self.link:
            self.link.close()
