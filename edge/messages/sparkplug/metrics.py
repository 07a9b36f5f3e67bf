"""Which metrics the node and its device have, and which of them a message changes."""

from collections.abc import Iterable
from typing import Any

from edge.messages.fields import FIELDS, HELD_CODES, Message, MessageField, to_json
from edge.messages.sparkplug.payload import BAD, GOOD, Metric

DEVICE = "bearing"
# Each holds the JSON of the topic of that name. In a birth they are null, so none comes twice.
EVENT, EVIDENCE = "Agent/event", "Agent/evidence"
COMMAND, REPLY = "Node Control/Command", "Agent/reply"

# What is known without a sensor belongs to the node, so that it outlives the device's death.
_HELD = (*HELD_CODES, "bearing", "machine_fault", "trend", "advice")
NODE_FIELDS = tuple(f for f in FIELDS if not f.nullable or f.name in _HELD)
DEVICE_FIELDS = tuple(f for f in FIELDS if f not in NODE_FIELDS)
_COUNTERS = ("outbox_depth", "outbox_dropped", "ignored_messages", "reconnects")


def birth_metrics(fields: Iterable[MessageField], message: Message, ts_ms: int) -> list[Metric]:
    return [_metric(field, message, ts_ms)._replace(texts=_properties(field)) for field in fields]


def changed_metrics(
    fields: Iterable[MessageField], message: Message, before: Message, live_ms: int | None
) -> list[Metric]:
    """With no `live_ms` they are historical, and have their window's time."""
    ts_ms = message["ts"] if live_ms is None else live_ms
    return [
        _metric(field, message, ts_ms, historical=live_ms is None)
        for field in fields
        if field.name not in before or message.get(field.name) != before[field.name]
    ]


def info_values(info: dict[str, Any]) -> dict[str, int | str]:
    """The counters on their own, for trends and alarms, and the rest as one JSON text."""
    rest = {key: value for key, value in info.items() if key not in _COUNTERS}
    return {key: info[key] for key in _COUNTERS} | {"info": to_json(rest).decode()}


def info_metrics(
    values: dict[str, int | str], before: dict[str, int | str], ts_ms: int
) -> list[Metric]:
    return [
        Metric(f"Agent/{name}", type(value), value, ts_ms)
        for name, value in values.items()
        if value != before.get(name)
    ]


def _metric(field: MessageField, message: Message, ts_ms: int, historical: bool = False) -> Metric:
    value = message.get(field.name)  # the outbox may hold an earlier release's messages
    # Good is stated too, since a host keeps a property until it is sent again.
    quality = BAD if value is None else GOOD
    return Metric(field.name, field.kind, value, ts_ms, historical, quality)


def _properties(field: MessageField) -> tuple[tuple[str, str], ...]:
    texts = {"Documentation": field.meaning, "engUnit": field.unit}
    return tuple((key, text) for key, text in texts.items() if text)
