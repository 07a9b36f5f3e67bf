"""The health message: one flat object whose keys and types never vary."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, NamedTuple, get_args

import pydantic_core

from edge.messages.health import Health

SCHEMA_VERSION = 1

# What stands through stops and sensor faults, and is alarmed on.
HELD_CODES = (
    "bearing_state_code",
    "bearing_fault_code",
    "machine_state_code",
    "machine_fault_code",
)

Message = dict[str, Any]


class MessageField(NamedTuple):
    name: str
    kind: type  # int, float or str
    meaning: str
    unit: str = ""
    nullable: bool = False


def _describe(field: dataclasses.Field[Any]) -> MessageField:
    nullable = field.default is None
    kind = get_args(field.type)[0] if nullable else {"device_status": int}.get(field.name, str)
    unit = field.metadata.get("unit", "")
    return MessageField(field.name, kind, field.metadata["meaning"], unit, nullable)


FIELDS = (
    MessageField("schema", int, "The version of this layout"),
    MessageField("id", str, "The agent's id"),
    MessageField("boot_id", str, "New at each start of the agent"),
    MessageField("seq", int, "Counts messages from 0; with `boot_id` it identifies a message"),
    MessageField("ts", int, "UTC time of the window's start, since 1970", "ms"),
    MessageField("clock_synced", int, "1 if the clock has been set by NTP, else 0"),
    MessageField("state_code", int, "The code of `state`"),
    *map(_describe, dataclasses.fields(Health)),
)


def health_message(
    health: Health, *, agent_id: str, boot_id: str, seq: int, ts: int, clock_synced: int
) -> Message:
    values = vars(health) | {
        "schema": SCHEMA_VERSION,
        "id": agent_id,
        "boot_id": boot_id,
        "seq": seq,
        "ts": ts,
        "clock_synced": clock_synced,
        "state": health.state.label,
        "state_code": health.state,
    }
    return typed(values, FIELDS)


def typed(values: dict[str, Any], fields: Iterable[MessageField]) -> Message:
    return {field.name: _as_kind(values[field.name], field.kind) for field in fields}


def to_json(content: dict[str, Any]) -> bytes:
    """One NaN would make a consumer reject the whole payload, so it becomes null."""
    return pydantic_core.to_json(content, inf_nan_mode="null", fallback=_as_builtin)


def _as_builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _as_kind(value: Any, kind: type) -> int | float | str | None:
    if value is None:
        return None
    if kind is str:
        return str(value).encode(errors="replace").decode()  # file names can hold surrogates
    if not math.isfinite(value):
        return None
    return int(value) if kind is int else float(f"{value:.6g}")
