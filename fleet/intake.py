"""From messages in either format to the registry."""

import json
import time
from typing import Any

from edge.messages.command import LONGEST_NAME
from edge.messages.fields import FIELDS, Message
from edge.messages.sparkplug.component_metrics import FOLDER
from edge.messages.sparkplug.metrics import DEVICE
from edge.messages.sparkplug.payload import Decoded, decode, now_ms, rebirth_request
from edge.mqtt.config import NAMESPACE
from edge.mqtt.link import MAX_PAYLOAD_BYTES, Received
from edge.subscribe.decoder import contents_of
from fleet import untrusted
from fleet.agent import Agent, SparkplugState
from fleet.backlog import Backlog
from fleet.registry import Registry

REBIRTH_WAIT_S = 10


class Intake:
    def __init__(self, registry: Registry, topic_prefix: str) -> None:
        self._registry, self._prefix = registry, topic_prefix.rstrip("/")
        self.note_new_connection()
        self._changed: dict[str, Agent] = {}
        self._requests: list[tuple[str, bytes]] = []
        own = f"{self._prefix}/+"
        self.topics = {  # by QoS
            1: [f"{own}/{leaf}" for leaf in ("health", "history", "event", "status")],
            0: [
                # The newest of these comes with each subscription, so none need be queued.
                *(f"{own}/{leaf}" for leaf in ("state", "info", "component/+", "evidence")),
                *(f"{NAMESPACE}/+/{kind}/+" for kind in ("NBIRTH", "NDATA", "NDEATH")),
                *(f"{NAMESPACE}/+/{kind}/+/{DEVICE}" for kind in ("DBIRTH", "DDATA", "DDEATH")),
            ],
        }

    def note_new_connection(self) -> None:
        self.backlog = Backlog()
        self._relisted: set[str] = set()  # agents whose retained components have begun to come

    def store(self, messages: list[Received]) -> list[tuple[str, bytes]]:
        """Returns Rebirth requests to publish."""
        self._changed, self._requests = {}, []
        with self._registry.lock, self._registry.store.transaction():
            for message in messages:
                self.backlog.note_message(message)
                try:
                    self._note(message)
                except ValueError:
                    self._registry.ignored += 1
            for agent in self._changed.values():
                self._registry.store.save(agent)
        return self._requests

    def _note(self, message: Received) -> None:
        if len(message.payload) > MAX_PAYLOAD_BYTES:
            raise ValueError("too large")
        if message.topic.startswith(f"{NAMESPACE}/"):
            self._note_sparkplug(message)
        elif message.topic.startswith(f"{self._prefix}/"):  # a session may have an earlier prefix
            self._note_json(message)

    def _agent(self, name: str, is_alive: bool) -> Agent | None:
        if not all(0 < len(each) <= LONGEST_NAME for each in name.split("/")):
            raise ValueError("no agent's name")
        if agent := self._registry.admit(name, is_alive):
            self._changed[name] = agent
        return agent

    def _note_json(self, message: Received) -> None:
        name, leaf, *rest = message.topic.removeprefix(f"{self._prefix}/").split("/")
        if not message.payload:  # it clears a retained topic
            if rest and name in self._registry.agents and (agent := self._agent(name, False)):
                agent.record.components.pop(untrusted.text(rest[0]), None)
            return
        values = {} if leaf == "status" else untrusted.json_object(message.payload)
        if leaf in ("health", "history"):
            values = untrusted.whole(values, FIELDS)
        if not (agent := self._agent(name, not message.retained and leaf != "status")):
            return
        if leaf == "status":
            agent.watched.offline = message.payload != b"online"
        elif leaf == "state":
            # A live one comes with a health message, and a present one of those is newer.
            if message.retained and "state" not in agent.watched.values:
                agent.note_held_codes(untrusted.held_codes(values))
        elif leaf == "component" and rest:
            if message.retained and name not in self._relisted:  # one may have gone meanwhile
                self._relisted.add(name)
                agent.record.components = {}
            _note_component(agent, rest[0], values)
        elif leaf in ("health", "history"):
            is_late = leaf == "history" or message.retained
            if not is_late:
                self._note_health(agent, values)
            self._registry.add_to_history(agent, values, is_late=is_late)
        else:
            self._note_content(agent, leaf, message.payload)

    def _note_health(self, agent: Agent, health: Message) -> None:
        self.backlog.note_health(health)
        agent.note_health(health, now_ms(), is_present=self.backlog.is_over)

    def _note_content(self, agent: Agent, leaf: str, payload: bytes) -> None:
        store = self._registry.store
        if leaf == "evidence":
            store.set_latest(agent.name, leaf, payload)
        elif leaf == "info":
            agent.set_info(untrusted.info(untrusted.json_object(payload)))
            store.set_latest(agent.name, leaf, json.dumps(agent.info).encode())
        elif leaf == "event":
            values = untrusted.json_object(payload)
            boot_id, number, event = untrusted.event(values)
            event.ts_ms = agent.time_of(values, now_ms())
            event.clock_synced |= boot_id in agent.record.clock_errors_ms
            store.add_event(agent.name, boot_id, number, event)

    def _note_sparkplug(self, message: Received) -> None:
        _, group, kind, node, *_ = message.topic.split("/")
        name, decoded = f"{group}/{node}", decode(message.payload)
        is_ours = name in self._registry.agents or {"seq", "ts"} <= decoded.live.keys()
        if message.retained or not is_ours or not (agent := self._agent(name, True)):
            return
        state = agent.record.sparkplug = agent.record.sparkplug or SparkplugState()
        last_seq, state.seq = state.seq, None  # and so it stays, if this one is malformed
        if kind == "NDEATH":
            agent.watched.offline, agent.asked_for_birth_at = True, None
            return
        live = untrusted.checked(decoded.live, FIELDS)
        if kind == "NBIRTH":
            state.live, state.replayed, agent.record.components = {}, {}, {}
        if kind == "NBIRTH" or (last_seq is not None and _follows(decoded, last_seq, state.live)):
            state.live |= live
            self._note_in_order(agent, state, kind, decoded)
            state.seq = decoded.seq % 256
        else:
            self._note_without_birth(agent, live, f"{NAMESPACE}/{group}/NCMD/{node}")
        for leaf, payload in contents_of(message):
            self._note_content(agent, leaf, payload)

    def _note_in_order(
        self, agent: Agent, state: SparkplugState, kind: str, decoded: Decoded
    ) -> None:
        """A window's DDATA goes before its NDATA, but DBIRTH after NBIRTH."""
        state.replayed |= untrusted.checked(decoded.historical, FIELDS)
        if "seq" in decoded.live or kind == "DBIRTH":
            health = untrusted.whole(state.live, FIELDS)
            self._note_health(agent, health)
            if kind != "NBIRTH" or health["state"] == "sensor_fault":  # then no DBIRTH follows
                self._registry.add_to_history(agent, health, is_late=False)
        if "seq" in decoded.historical:
            late = untrusted.whole(state.replayed, FIELDS)
            self._registry.add_to_history(agent, late, is_late=True)
        components: dict[str, dict[str, Any]] = {}
        for metric, value in decoded.live.items():
            match str(metric).split("/"):
                case [folder, level, key] if folder == FOLDER:
                    components.setdefault(level, {})[key] = value
        for level, values in components.items():
            known = agent.record.components.get(untrusted.text(level), {})
            _note_component(agent, level, known | values)

    def _note_without_birth(self, agent: Agent, live: Message, command_topic: str) -> None:
        agent.note_held_codes(untrusted.held_codes(live))
        agent.note_gap()
        agent.watched.heard_at = now = time.monotonic()
        agent.watched.offline, agent.record.seen_ms = False, now_ms()
        if agent.asked_for_birth_at is None or now - agent.asked_for_birth_at > REBIRTH_WAIT_S:
            agent.asked_for_birth_at = now
            self._requests.append((command_topic, rebirth_request()))


def _follows(decoded: Decoded, last_seq: int, known: Message) -> bool:
    """The payload's count wraps at 256, so the health message's must fit too."""
    seq = known.get("seq", 0)
    return decoded.seq == (last_seq + 1) % 256 and decoded.live.get("seq", seq) in (seq, seq + 1)


def _note_component(agent: Agent, level: str, values: Message) -> None:
    components, key = agent.record.components, untrusted.text(level)
    if key not in components and len(components) >= untrusted.MOST_COMPONENTS:
        raise ValueError("too many components")
    components[key] = untrusted.whole(values, untrusted.COMPONENT_FIELDS)
