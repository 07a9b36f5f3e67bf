"""Listens for agents that publish under an id, for `spallwatch check`."""

import json
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from edge.commissioning.broker_checks import probe_id
from edge.messages.sparkplug.payload import live_values
from edge.mqtt.config import MqttConfig
from edge.mqtt.link import MAX_PAYLOAD_BYTES, Received, connect
from edge.publish.id_conflict import describe
from edge.publish.session import CANNOT_START

ONLINE_WAIT_S = 3  # more, for one that claims to be online: its windows may be longer than ours


@dataclass
class Heard:
    places: dict[object, str] = field(default_factory=dict)  # where each runs, by boot id
    boot_ids: set[object] = field(default_factory=set)  # of those that sent a window
    has_windows: bool = False  # Sparkplug data has no boot id
    is_said_online: bool = False

    def note(self, message: Received) -> None:
        leaf = message.topic.rpartition("/")[2]
        values: dict[str, Any]
        if message.topic.startswith("spBv1"):
            values = live_values(message.payload)
            info = json.loads(values.get("Agent/info") or "{}")
        elif leaf == "status":
            self.is_said_online = message.payload == b"online"
            return
        else:
            values = info = json.loads(message.payload)
        if place := describe(info):
            self.places[info.get("boot_id")] = place
        if "seq" in values and not str(values.get("reason")).startswith(CANNOT_START):
            self.has_windows = True
            self.boot_ids |= {values.get("boot_id")} - {None}


def listen_for_agents(config: MqttConfig, agent_id: str, seconds: float) -> Heard:
    """Raises BrokerError."""
    topics = [config.topic(agent_id, leaf) for leaf in ("status", "info", "health")]
    if config.format == "sparkplug":
        topics = [config.sparkplug.topic(agent_id, kind) for kind in ("NBIRTH", "NDATA")]
    heard = Heard()
    with closing(connect(config, probe_id(config, agent_id))) as link:
        for topic in topics:
            link.subscribe(topic)
        end = time.monotonic() + seconds
        while not link.lost:
            for event in link.poll(0.05):
                if isinstance(event, Received) and len(event.payload) <= MAX_PAYLOAD_BYTES:
                    with suppress(ValueError, TypeError, AttributeError, RecursionError):
                        heard.note(event)
            is_awaited = heard.is_said_online and not heard.has_windows
            if time.monotonic() > end + ONLINE_WAIT_S * is_awaited:
                break
    return heard
