"""What `spallwatch watch` knows of each agent, from the messages that it has seen."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from edge.diagnosis.states import MACHINE_FAULT_CODES, State
from edge.publish.config import NAMESPACE
from edge.publish.link import MAX_PAYLOAD_BYTES, Received
from edge.publish.sparkplug.metrics import DEVICE
from edge.publish.sparkplug.payload import REBIRTH, Metric, encode, live_values, now_ms
from edge.publish.wording import fault_text, machine_text, raised_label
from edge.window import DeviceStatus

SILENT_AFTER_S = 5.0
_STATES = {state.value: state.label for state in State}
_STATUSES = {status.value: status.name.lower().replace("_", " ") for status in DeviceStatus}
_MACHINE_FAULTS = {code: name for name, code in MACHINE_FAULT_CODES.items()}
_STYLES = {"warning": "yellow", "alarm": "bold red", "unsure": "cyan"}


@dataclass
class _Agent:
    heard_at: float
    values: dict[str, Any] = field(default_factory=dict)
    interval_s: float = 0.0
    offline: bool = False
    needs_birth: bool = True  # Sparkplug data holds only changes, so one that is missed lasts

    def note(self, values: dict[str, Any], now: float) -> None:
        if "seq" in values:
            self.interval_s = min(now - self.heard_at, 2 * max(self.interval_s, SILENT_AFTER_S))
            self.heard_at, self.offline = now, False
        self.values |= values

    def absence(self, now: float) -> str | None:
        """Why its last values cannot be shown as the present."""
        if self.offline:
            return "offline"
        if now - self.heard_at > max(SILENT_AFTER_S, 3 * self.interval_s):
            return f"silent {now - self.heard_at:.0f} s"
        return None if "state" in self.values else "waiting"


class AgentTable:
    def __init__(self, topic_prefix: str) -> None:
        self._prefix = topic_prefix.rstrip("/")
        self._agents: dict[str, _Agent] = {}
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
        for name, agent in sorted(self._agents.items()):
            absence = agent.absence(now)
            known = agent.values
            live = {} if absence else known
            machine = known.get("machine_state_code")
            # An earlier release's agent has no verdict on the machine, and sends no such key.
            is_green = live.get("state") == "healthy" and known.get("machine_state_code", 0) == 0
            machine_fault = _label(_MACHINE_FAULTS, known.get("machine_fault_code"))
            table.add_row(
                _cell(name),
                Text(absence, "magenta") if absence else _state(live["state"], is_green),
                _state(_label(_STATES, known.get("bearing_state_code")), is_green),
                _cell(fault_text(live.get("fault"), live.get("bearing"))),
                _state(machine_text(machine, machine_fault), is_green, raised_label(machine)),
                _cell(live.get("health_index")),
                _cell(live.get("rpm")),
                _cell(live.get("outbox_depth", live.get("Agent/outbox_depth"))),
                _cell(_label(_STATUSES, live.get("device_status"))),
                _cell(live.get("reason")),
            )
        return table

    def _note_json(self, message: Received, now: float) -> None:
        name, leaf = message.topic.split("/")[-2:]
        if leaf == "status":
            self._agents.setdefault(name, _Agent(now)).offline = message.payload != b"online"
        elif isinstance(values := json.loads(message.payload), dict):
            if leaf == "info":
                values = {"outbox_depth": values.get("outbox_depth")}
            self._agents.setdefault(name, _Agent(now)).note(values, now)

    def _note_sparkplug(self, message: Received, now: float) -> tuple[str, bytes] | None:
        _, group, kind, node = message.topic.split("/")[:4]
        name, values = f"{group}/{node}", live_values(message.payload)
        if name not in self._agents and not {"seq", "ts"} <= values.keys():
            return None  # another maker's node
        agent = self._agents.setdefault(name, _Agent(now))
        agent.note(values, now)
        agent.offline |= kind == "NDEATH"
        lacks_birth, agent.needs_birth = agent.needs_birth, False
        if lacks_birth and kind not in ("NBIRTH", "NDEATH"):
            request = encode([Metric(REBIRTH, bool, True, now_ms())])
            return f"{NAMESPACE}/{group}/NCMD/{node}", request
        return None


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
