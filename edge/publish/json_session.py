"""The JSON format: health, history, state, status and info under one prefix."""

import json
from functools import partial
from typing import Any

from edge.publish.config import MqttConfig
from edge.publish.link import Link, Will
from edge.publish.message import to_json
from edge.publish.session import Handler

_STATE_KEYS = ("bearing_state_code", "bearing_fault_code")


class JsonSession:
    is_heard = True
    takes_history = True
    _link: Link

    def __init__(self, config: MqttConfig, agent_id: str) -> None:
        self.handlers: dict[str, Handler] = {}
        self._topic = partial(config.topic, agent_id)
        self._retained_state: dict[str, int | None] | None = None

    def will(self) -> Will:
        return Will(self._topic("status"), b"offline", retain=True)

    def open(self, link: Link) -> None:
        self._link = link
        self._retained_state = None  # the broker may have lost it, or hold an earlier run's

    def begin(self, info: dict[str, Any], latest: bytes | None) -> None:
        if latest:
            self._retain_state(latest)
        self.send_info(info)
        self._link.publish(self._topic("status"), b"online", retain=True)

    def send_live(self, payloads: list[bytes]) -> list[int]:
        tickets = []
        for payload in payloads:
            self._retain_state(payload)
            tickets.append(self._link.publish(self._topic("health"), payload))
        return tickets

    def send_history(self, payloads: list[bytes]) -> list[int]:
        return [self._link.publish(self._topic("history"), payload) for payload in payloads]

    def send_info(self, info: dict[str, Any]) -> None:
        self._link.publish(self._topic("info"), to_json(info), retain=True)

    def tick(self, has_history: bool) -> None:
        """Nothing is timed in this format."""

    def take_missed(self) -> list[bytes]:
        return []

    def close(self) -> None:
        self._link.publish(self._topic("status"), b"offline", retain=True)
        self._link.close()

    def _retain_state(self, payload: bytes) -> None:
        message = json.loads(payload)
        state = {key: message[key] for key in _STATE_KEYS}
        if state != self._retained_state:
            self._retained_state = state
            self._link.publish(
                self._topic("state"), to_json(state | {"ts": message["ts"]}), retain=True
            )
