"""What agents publish, checked in type, range and size. Each check raises ValueError."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from edge.messages.component_message import READING_FIELDS, VERDICT_FIELDS
from edge.messages.fields import FIELDS, HELD_CODES, Message, MessageField
from edge.storage.history.events import Event
from edge.terminal import printable

LONGEST_TEXT = 600
LARGEST_NUMBER = 2**43  # as a time in ms, the year 2248
MOST_INFO_KEYS = 80
MOST_COMPONENTS = 32
COMPONENT_FIELDS = (*VERDICT_FIELDS, *READING_FIELDS)
_HELD_FIELDS = [each for each in FIELDS if each.name in HELD_CODES]
_EVENT_FIELDS = (
    *(MessageField(key, str, "") for key in ("boot_id", "kind", "what", "reason")),
    *(MessageField(key, str, "") for key in ("sender", "note")),
    *(MessageField(key, int, "") for key in ("number", "ts", "clock_synced")),
    *(MessageField(key, str, "", nullable=True) for key in ("component", "fault", "result")),
    MessageField("level", int, "", nullable=True),
)


def text(value: str) -> str:
    cut = value[:LONGEST_TEXT]
    return cut if cut.isprintable() else printable(cut)[:LONGEST_TEXT]


def json_object(payload: bytes) -> dict[str, Any]:
    try:
        content = json.loads(payload)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if not isinstance(content, dict):
        raise ValueError("not an object")
    return content


def checked(values: Mapping[str, object], fields: Sequence[MessageField]) -> Message:
    """Those of the fields that it has. One wrong value spoils all: it may have been the alarm."""
    return {each.name: _value(values[each.name], each) for each in fields if each.name in values}


def whole(values: Mapping[str, object], fields: Sequence[MessageField]) -> Message:
    """An earlier release lacks some keys, but none of those that are never null."""
    if any(not each.nullable and each.name not in values for each in fields):
        raise ValueError("a key is missing")
    return checked(values, fields)


def held_codes(values: Mapping[str, object]) -> Message:
    return checked(values, _HELD_FIELDS)


def event(values: Mapping[str, object]) -> tuple[str, int, Event]:
    """With the `boot_id` and `number` that identify it."""
    own = whole(values, _EVENT_FIELDS)
    return own["boot_id"], own["number"], Event.model_validate(own | {"ts_ms": own["ts"]})


def info(values: Mapping[str, object]) -> dict[str, str]:
    """As text, with keys such as `model.sha256`. Nulls and tables of codes are left out."""
    flat: dict[str, object] = {}
    for key, value in values.items():
        if not isinstance(value, dict):
            flat[key] = value
        elif not key.endswith("_codes"):
            flat |= {f"{key}.{inner}": each for inner, each in value.items()}
    found = {}
    for key, value in flat.items():
        parts = value if isinstance(value, list) else [value]
        if shown := ", ".join(str(each) for each in parts if isinstance(each, str | int | float)):
            found[text(key[:60])] = text(shown)
    return dict(list(found.items())[:MOST_INFO_KEYS])


def _value(value: object, field: MessageField) -> object:
    if value is None and field.nullable:
        return None
    if field.kind is str and isinstance(value, str):
        return text(value)
    if field.kind is int and type(value) is int and 0 <= value <= LARGEST_NUMBER:
        return value
    if field.kind is float and isinstance(value, int | float) and abs(value) <= LARGEST_NUMBER:
        return float(value)
    raise ValueError(f"`{field.name}` has a wrong type or size")
