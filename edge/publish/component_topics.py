"""Keeps the retained `component/NAME` topics as the components are: no more and no fewer."""

import time

from edge.messages.fields import Message, to_json
from edge.messages.health import is_due
from edge.messages.names import as_level
from edge.mqtt.link import Answer, Link, Received
from edge.publish.delivery import RETRY_DENIED_S
from edge.publish.tolerance import Extra, Tolerance
from edge.storage.store import Store

_FIX = "Let this user read and write it in the broker's access list."


class ComponentTopics:
    """For one connection. One packet is in flight at a time, to leave room for health messages."""

    def __init__(self, link: Link, parent: str, store: Store, tolerance: Tolerance) -> None:
        self._link, self._store, self._tolerance = link, store, tolerance
        self._parent, self._pattern = parent, f"{parent}/+"
        self._latest: dict[str, Message] = {}  # by topic; empty while they are not known
        self._accepted: dict[str, Message] = {}
        self._retry_at: dict[str, float] = {}
        self._in_flight: tuple[int, Message | None] | None = None
        self._is_subscribed = False
        # The stored list serves an agent that may not read what the broker retains.
        self._listed = set(filter(self._is_ours, store.recall("topics", list[str]) or ()))
        self._on_broker = set(self._listed)  # those that may hold a message
        self._writing = Extra(f"messages on {self._pattern}", _FIX)
        self._reading = Extra(f"a subscription to {self._pattern}", _FIX)
        self._clearing = Extra(f"the clearing of an old topic under {parent}", _FIX)

    def update(self, messages: list[Message]) -> None:
        self._latest = {f"{self._parent}/{as_level(each['name'])}": each for each in messages}

    def send(self, is_last: bool) -> bool:
        """True while an answer is awaited."""
        if not self._in_flight and self._latest and not self._tolerance.is_resting(self._writing):
            self._send_next(is_last)
        return self._in_flight is not None

    def take(self, event: Received | Answer) -> bool:
        """False if it is about another topic."""
        if not self._is_ours(event.topic):
            return False
        if isinstance(event, Received):
            if event.retained and event.payload:
                self._on_broker.add(event.topic)
        elif self._in_flight and event.ticket == self._in_flight[0]:
            message, self._in_flight = self._in_flight[1], None
            self._note_answer(event, message)
        return True

    def _is_ours(self, topic: str) -> bool:
        return topic.rpartition("/")[0] == self._parent

    def _send_next(self, is_last: bool) -> None:
        tries = self._tolerance.tries
        if self._accepted and not self._is_subscribed and tries(self._reading, self._pattern):
            # What is retained there shows components that our list lacks, as on a new card.
            self._is_subscribed = True
            self._in_flight = self._link.subscribe(self._pattern), None
            return
        due = [t for t, now in self._latest.items() if is_due(now, self._accepted.get(t), is_last)]
        # The longest unsent goes first, so that one that chatters holds up no other.
        due.sort(key=lambda topic: self._accepted.get(topic, {}).get("ts", 0))
        for topic in [*due, *sorted(self._on_broker - self._latest.keys())]:
            extra = self._writing if topic in self._latest else self._clearing
            if time.monotonic() >= self._retry_at.get(topic, 0) and tries(extra, topic):
                self._publish(topic, self._latest.get(topic))
                return

    def _publish(self, topic: str, message: Message | None) -> None:
        """With no message, it clears the topic."""
        payload = to_json(message) if message else b""
        if message and len(payload) > self._link.limits.room_bytes(topic):
            payload = to_json(message | {"levels": []})
        self._on_broker.add(topic)
        self._list(self._listed | self._latest.keys())
        self._in_flight = self._link.publish(topic, payload, retain=True), message

    def _note_answer(self, answer: Answer, message: Message | None) -> None:
        if answer.denial:
            self._retry_at[answer.topic] = time.monotonic() + RETRY_DENIED_S
        elif message:
            self._accepted[answer.topic] = message
        else:
            self._accepted.pop(answer.topic, None)
            self._on_broker.discard(answer.topic)
            self._list(self._listed - {answer.topic})

    def _list(self, topics: set[str]) -> None:
        if topics != self._listed:
            self._listed = topics
            self._store.remember("topics", sorted(topics))
