"""The JSON format: a topic for each kind of message, under one prefix."""

import json
from functools import partial
from typing import Any

from edge.messages.event import is_event
from edge.messages.fields import Message, to_json
from edge.messages.health import HELD_CODES, is_start_failure
from edge.mqtt.failures import ALLOW_FIX
from edge.mqtt.link import Answer, Link, Received, Will
from edge.publish.component_topics import ComponentTopics
from edge.publish.session import Session
from edge.publish.tolerance import Extra


class JsonSession(Session):
    def will(self) -> Will:
        return Will(self._topic("status"), b"offline", retain=True)

    def open(self, link: Link) -> None:
        super().open(link)
        self._awaits_status, self.command_topic = True, self._topic("command")
        self._components = ComponentTopics(
            link, self._topic("component"), self._store, self.tolerance
        )
        self._retained_state: Message | None = None  # the broker may have lost it
        info = self._topic("info")
        self.handlers = {info: self._on_info} if self._may_read(info) else {}
        if self._on_command:
            self.handlers[self.command_topic] = self._on_command

    def begin(self, info: dict[str, Any], latest: bytes | None) -> None:
        if latest:
            self._retain_state(latest)
        self.send_info(info)
        self._link.publish(self._topic("status"), b"online", retain=True)

    def send(self, payloads: list[bytes], *, is_live: bool) -> list[int]:
        return [self._send(payload, is_live) for payload in payloads]

    def reply_room_bytes(self) -> int:
        return self._link.limits.room_bytes(self._topic("reply"))

    def send_reply(self, payload: bytes) -> None:
        self._link.publish_unanswered(self._topic("reply"), payload)

    def send_info(self, info: dict[str, Any]) -> None:
        self._info, topic = info, self._topic("info")
        if len(to_json(info)) > self._link.limits.room_bytes(topic):  # the counters and problems
            info = {key: value for key, value in info.items() if not isinstance(value, dict | list)}
        self._link.publish(topic, to_json(info), retain=True)

    def set_components(self, messages: list[Message]) -> None:
        self._components.update(messages)

    def send_components(self, is_last: bool) -> bool:
        """They follow `status`, and take its place among the messages in flight."""
        topic = self._topic("evidence")
        if self._awaits_status or self._evidence_ticket or self._components.send(is_last):
            return True
        publish = partial(self._link.publish, topic, retain=True)
        return self._send_evidence(topic, self._link.limits.room_bytes(topic), publish)

    def take(self, event: Received | Answer) -> bool:
        self._awaits_status &= event.topic != self._topic("status")
        return super().take(event) or self._components.take(event)

    def tick(self, has_history: bool) -> None:
        if self._conflict.take_turn_to_announce():
            self.send_info(self._info)

    def close(self) -> None:
        self._link.publish(self._topic("status"), b"offline", retain=True)
        self._link.close()

    def _topic(self, leaf: str) -> str:
        return self._config.topic(self._agent_id, leaf)

    def _send(self, payload: bytes, is_live: bool) -> int:
        if is_event(payload):  # it has one topic, whether it is live or late
            topic = self._topic("event")
            if not self.tolerance.tries(Extra(topic, ALLOW_FIX), topic):
                return self._link.withhold(topic, "it hangs up")
            return self._link.publish(topic, payload)
        if is_live:
            self._retain_state(payload)
        return self._link.publish(self._topic("health" if is_live else "history"), payload)

    def _on_info(self, payload: bytes, retained: bool) -> bool:
        if payload:  # an empty one clears the topic
            self._conflict.note_info(json.loads(payload), retained)
        return True

    def _retain_state(self, payload: bytes) -> None:
        message = json.loads(payload)
        if is_start_failure(message):
            return
        state = {key: message[key] for key in HELD_CODES}
        # Once the clock is set, it goes again with the right time.
        if (known := state | {"clock_synced": message["clock_synced"]}) != self._retained_state:
            self._retained_state = known
            self._link.publish(
                self._topic("state"), to_json(state | {"ts": message["ts"]}), retain=True
            )
