"""Keeps the retained `component/NAME` topics as the components are: no more and no fewer."""

import time
from pathlib import Path

from edge.messages.component_message import is_due
from edge.messages.fields import Message, to_json
from edge.messages.names import as_level
from edge.mqtt.link import Answer, Link, Received
from edge.publish.delivery import RETRY_DENIED_S
from edge.publish.topic_list import TopicList
from edge.publish.trial import Trial

_FIX = "Let this user read and write it in the broker's access list."


class ComponentTopics:
    """One packet is in flight at a time, so it takes no room from health messages."""

    _link: Link

    def __init__(self, parent: str, state_dir: Path) -> None:
        self._parent, self._pattern = parent, f"{parent}/+"
        self._latest: dict[str, Message] = {}  # by topic; empty while they are not known
        self._list = TopicList(state_dir, parent)
        self._on_broker = set(self._list.topics)  # those that may hold a message
        self._writing = Trial(f"messages on {self._pattern}", _FIX)
        self._reading = Trial(f"a subscription to {self._pattern}", _FIX)
        self._clearing = Trial(f"the clearing of an old topic under {parent}", _FIX)
        self._trials = self._writing, self._reading, self._clearing

    def open(self, link: Link) -> None:
        self._link = link
        self._accepted: dict[str, Message] = {}
        self._retry_at: dict[str, float] = {}
        self._in_flight: tuple[int, Message | None] | None = None
        self._is_subscribed = False
        for trial in self._trials:
            trial.note_new_connection()

    def update(self, messages: list[Message]) -> None:
        self._latest = {f"{self._parent}/{as_level(each['name'])}": each for each in messages}

    def send(self, is_last: bool) -> bool:
        """True while an answer is awaited."""
        for trial in self._trials:
            trial.note_still_connected()
        if not self._in_flight and self._latest and not self._writing.is_resting:
            self._send_next(is_last)
        return self._in_flight is not None

    def take(self, event: Received | Answer) -> bool:
        """False if it is about another topic."""
        if event.topic.rpartition("/")[0] != self._parent:
            return False
        if isinstance(event, Received):
            if event.retained and event.payload:
                self._on_broker.add(event.topic)
        elif self._in_flight and event.ticket == self._in_flight[0]:
            message, self._in_flight = self._in_flight[1], None
            self._note_answer(event, message)
        return True

    def _send_next(self, is_last: bool) -> None:
        if self._accepted and not self._is_subscribed and not self._reading.is_resting:
            # What is retained there shows components that our list lacks, as on a new card.
            self._is_subscribed = True
            self._reading.note_try()
            self._in_flight = self._link.subscribe(self._pattern), None
            return
        due = [t for t, now in self._latest.items() if is_due(now, self._accepted.get(t), is_last)]
        # The longest unsent goes first, so that one that chatters holds up no other.
        due.sort(key=lambda topic: self._accepted.get(topic, {}).get("ts", 0))
        old = [] if self._clearing.is_resting else sorted(self._on_broker - self._latest.keys())
        for topic in [*due, *old]:
            if time.monotonic() >= self._retry_at.get(topic, 0):
                self._publish(topic, self._latest.get(topic))
                return

    def _publish(self, topic: str, message: Message | None) -> None:
        """With no message, it clears the topic."""
        payload = to_json(message) if message else b""
        if message and len(payload) > self._link.limits.room_bytes(topic):
            payload = to_json(message | {"levels": []})
        self._on_broker.add(topic)
        self._list.replace(self._list.topics | self._latest.keys())
        if not message:
            self._clearing.note_try()
        elif topic not in self._accepted:
            self._writing.note_try()
        self._in_flight = self._link.publish(topic, payload, retain=True), message

    def _note_answer(self, answer: Answer, message: Message | None) -> None:
        if answer.denial:
            self._retry_at[answer.topic] = time.monotonic() + RETRY_DENIED_S
        elif answer.topic == self._pattern:
            self._reading.note_pass()
        elif message:
            self._accepted[answer.topic] = message
            if self._latest.keys() <= self._accepted.keys():
                self._writing.note_pass()
        else:
            self._accepted.pop(answer.topic, None)
            self._on_broker.discard(answer.topic)
            self._list.replace(self._list.topics - {answer.topic})
            if self._on_broker <= self._latest.keys():
                self._clearing.note_pass()
