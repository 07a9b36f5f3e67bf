"""The JSON format: a topic for each kind of message, under one prefix."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from edge.messages.event import is_event
from edge.messages.fields import HELD_CODES, Message, to_json
from edge.mqtt.config import MqttConfig
from edge.mqtt.failures import READ_FIX
from edge.mqtt.link import Answer, Link, Received, Will
from edge.publish.component_topics import ComponentTopics
from edge.publish.evidence_delivery import EvidenceDelivery
from edge.publish.id_conflict import IdConflict
from edge.publish.session import CANNOT_START, Handler
from edge.publish.trial import Trial


class JsonSession:
    is_heard = True
    takes_history = True
    _link: Link

    def __init__(
        self,
        config: MqttConfig,
        agent_id: str,
        state_dir: Path,
        conflict: IdConflict,
        on_command: Handler | None,
    ) -> None:
        self.handlers: dict[str, Handler] = {}
        self._topic = partial(config.topic, agent_id)
        self._conflict, self._on_command = conflict, on_command
        self.command_topic = self._topic("command")
        self._info: dict[str, Any] = {}
        self._reading = Trial(
            f"a subscription to {self._topic('info')}", READ_FIX, rests_at_once=True
        )
        self._retained_state: dict[str, int | None] | None = None
        self._components = ComponentTopics(self._topic("component"), state_dir)
        self._awaits_status = True
        self.evidence = EvidenceDelivery()
        self._events = Trial(self._topic("event"), "Allow it in the broker's access list.")

    def will(self) -> Will:
        return Will(self._topic("status"), b"offline", retain=True)

    def open(self, link: Link) -> None:
        self._link, self._awaits_status = link, True
        self._components.open(link)
        self.evidence.note_new_connection()
        self._events.note_new_connection()
        self._retained_state = None  # the broker may have lost it, or hold an earlier run's
        reads_info = link.version == "5" or self._reading.try_on_new_connection()
        self.handlers = {self._topic("info"): self._on_info} if reads_info else {}
        if self._on_command:
            self.handlers[self.command_topic] = self._on_command

    def begin(self, info: dict[str, Any], latest: bytes | None) -> None:
        if latest:
            self._retain_state(latest)
        self.send_info(info)
        self._link.publish(self._topic("status"), b"online", retain=True)

    def send_live(self, payloads: list[bytes]) -> list[int]:
        tickets = []
        for payload in payloads:
            if not is_event(payload):
                self._retain_state(payload)
            tickets.append(self._send("health", payload))
        return tickets

    def send_history(self, payloads: list[bytes]) -> list[int]:
        return [self._send("history", payload) for payload in payloads]

    @property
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
        return (
            self._awaits_status
            or self.evidence.is_in_flight
            or self._components.send(is_last)
            or self.evidence.send(
                self._link.limits.room_bytes(topic), partial(self._link.publish, topic, retain=True)
            )
        )

    def take(self, event: Received | Answer) -> bool:
        self._awaits_status &= event.topic != self._topic("status")
        if event.topic == self._topic("event") and not self._events.is_resting:
            self._events.note_pass()
        return self.evidence.take(event) or self._components.take(event)

    def tick(self, has_history: bool) -> None:
        self._reading.note_still_connected()
        if self._conflict.take_turn_to_announce():
            self.send_info(self._info)

    def take_missed(self) -> list[bytes]:
        return []

    def close(self) -> None:
        self._link.publish(self._topic("status"), b"offline", retain=True)
        self._link.close()

    def _send(self, leaf: str, payload: bytes) -> int:
        """An event has one topic, whether it is live or late."""
        if not is_event(payload):
            return self._link.publish(self._topic(leaf), payload)
        if self._events.is_resting:
            return self._link.withhold(self._topic("event"), "it hangs up")
        self._events.note_try()
        return self._link.publish(self._topic("event"), payload)

    def _on_info(self, payload: bytes, retained: bool) -> bool:
        self._reading.note_pass()
        if payload:  # an empty one clears the topic
            self._conflict.note_info(json.loads(payload), retained)
        return True

    def _retain_state(self, payload: bytes) -> None:
        message = json.loads(payload)
        if message["reason"].startswith(CANNOT_START):  # it may not know of a standing alarm
            return
        state = {key: message.get(key) for key in HELD_CODES}  # an earlier release's lacks some
        # Once the clock is set, it goes again with the right time.
        if (known := state | {"clock_synced": message["clock_synced"]}) != self._retained_state:
            self._retained_state = known
            self._link.publish(
                self._topic("state"), to_json(state | {"ts": message["ts"]}), retain=True
            )
