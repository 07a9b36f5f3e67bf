"""What `spallwatch watch` knows of each agent, from the messages that it has seen."""

import json
import math
from contextlib import suppress
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from edge.diagnosis.states import State
from edge.messages.fields import FIELDS, HELD_CODES
from edge.messages.sparkplug.metrics import DEVICE
from edge.messages.sparkplug.payload import live_values, rebirth_request
from edge.messages.wording import (
    BEARING_FAULTS,
    MACHINE_FAULTS,
    STATUS_WORDS,
    fault_text,
    machine_text,
    raised_label,
)
from edge.mqtt.config import NAMESPACE
from edge.mqtt.link import MAX_PAYLOAD_BYTES, Received
from edge.subscribe.agent_view import WatchedAgent

_STATES = {state.value: state.label for state in State}
_STYLES = {"warning": "yellow", "alarm": "bold red", "unsure": "cyan"}


class AgentTable:
    def __init__(self, topic_prefix: str) -> None:
        self._prefix = topic_prefix.rstrip("/")
        self._agents: dict[str, WatchedAgent] = {}
        self.topics = [f"{self._prefix}/+/{leaf}" for leaf in ("health", "status", "state", "info")]
        self.topics += [f"{NAMESPACE}/+/{kind}/+" for kind in ("NBIRTH", "NDATA", "NDEATH")]
        self.topics += [f"{NAMESPACE}/+/{kind}/+/{DEVICE}" for kind in ("DBIRTH", "DDATA")]

    def note(self, message: Received, now: float) -> tuple[str, bytes] | None:
        """Returns a Rebirth request to publish, on hearing a Sparkplug agent with no birth."""
        if 0 < len(message.payload) <= MAX_PAYLOAD_BYTES:
            with suppress(ValueError, RecursionError):
                if message.topic.startswith(f"{NAMESPACE}/"):
                    return self._note_sparkplug(message, now)
                self._note_json(message, now)
        return None

    def note_gap(self) -> None:
        """Messages were missed, so no state is known until it is sent again."""
        for agent in self._agents.values():
            agent.values.pop("state", None)
            agent.needs_birth = True

    def is_waiting(self, now: float) -> bool:
        """Whether an agent's next message is yet to come, and not overdue."""
        return any(each.absence(now) == "waiting" for each in self._agents.values())

    def rows(self, now: float) -> list[dict[str, Any]]:
        """Most urgent first. Of an agent that is absent, only the held codes are given."""
        rows = []
        for name, agent in self._by_urgency(now):
            absence = agent.absence(now)
            values = {
                each.name: _if_plain(agent.values.get(each.name))
                if not absence or each.name in HELD_CODES
                else None
                for each in FIELDS
            }
            presence = absence.split()[0] if absence else "online"
            own = {"agent": name, "urgency": agent.urgency(now), "presence": presence}
            rows.append(own | values)
        return rows

    def table(self, now: float, caption: str) -> Table:
        table = Table(
            *(Column(name, overflow="fold") for name in ("Agent", "State", "Last judged", "Fault")),
            Column("Machine", overflow="fold"),
            *(Column(name, justify="right") for name in ("Index", "rpm", "Outbox")),
            "Device",
            "Reason",
            caption=Text(caption),
            box=None,
            pad_edge=False,
        )
        for name, agent in self._by_urgency(now):
            absence = agent.absence(now)
            known = agent.values
            live = {} if absence else known
            machine = known.get("machine_state_code")
            is_green = agent.is_green(now)
            machine_fault = _label(MACHINE_FAULTS, known.get("machine_fault_code"))
            fault = fault_text(live.get("fault"), live.get("bearing"))
            if not fault and raised_label(known.get("bearing_state_code")):
                fault = _label(BEARING_FAULTS, known.get("bearing_fault_code"))
            table.add_row(
                _cell(name),
                Text(absence, "magenta") if absence else _state(live["state"], is_green),
                _state(_label(_STATES, known.get("bearing_state_code")), is_green),
                _cell(fault),
                _state(machine_text(machine, machine_fault), is_green, raised_label(machine)),
                _cell(live.get("health_index")),
                _cell(live.get("rpm")),
                _cell(live.get("outbox_depth", live.get("Agent/outbox_depth"))),
                _cell(_label(STATUS_WORDS, live.get("device_status"))),
                _cell(live.get("reason")),
            )
        return table

    def _by_urgency(self, now: float) -> list[tuple[str, WatchedAgent]]:
        return sorted(self._agents.items(), key=lambda each: (each[1].rank(now), each[0]))

    def _note_json(self, message: Received, now: float) -> None:
        name, leaf = message.topic.split("/")[-2:]
        if leaf == "status":
            self._agents.setdefault(name, WatchedAgent(now)).offline = message.payload != b"online"
        elif isinstance(values := json.loads(message.payload), dict):
            agent = self._agents.setdefault(name, WatchedAgent(now))
            if leaf == "info":
                agent.note_info(values)
                values = {"outbox_depth": values.get("outbox_depth")}
            agent.note(values, now)

    def _note_sparkplug(self, message: Received, now: float) -> tuple[str, bytes] | None:
        _, group, kind, node = message.topic.split("/")[:4]
        name, values = f"{group}/{node}", live_values(message.payload)
        if name not in self._agents and not {"seq", "ts"} <= values.keys():
            return None  # another maker's node
        agent = self._agents.setdefault(name, WatchedAgent(now))
        agent.note(values, now)
        agent.offline |= kind == "NDEATH"
        if isinstance(info := values.get("Agent/info"), str):
            agent.note_info(json.loads(info))
        lacks_birth, agent.needs_birth = agent.needs_birth, False
        if lacks_birth and kind not in ("NBIRTH", "NDEATH"):
            return f"{NAMESPACE}/{group}/NCMD/{node}", rebirth_request()
        return None


def _if_plain(value: object) -> object:
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or isinstance(value, int | str) else None


def _label(labels: dict[int, str], code: object) -> str | None:
    return labels.get(code) if isinstance(code, int) else None


def _state(value: object, is_green: bool, label: str | None = None) -> Text:
    """Green is for bearings and a machine that are both judged sound at present."""
    cell = _cell(value)
    cell.style = _STYLES.get(label or cell.plain, "green" if is_green and value else "")
    return cell


def _cell(value: object) -> Text:
    """Anyone may have published it, so it is never markup or a terminal's control code."""
    text = "" if value is None else f"{value:.0f}" if isinstance(value, float) else str(value)
    return Text("".join(c if c.isprintable() else " " for c in text))
