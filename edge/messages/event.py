"""An event as it is published. It waits in the outbox among the health messages."""

from edge.messages.fields import Message

_START = b'{"kind":'


def event_message(content: Message, health: Message, number: int) -> Message:
    """`health` is the message that it follows."""
    envelope = {key: health[key] for key in ("schema", "id", "boot_id", "seq", "clock_synced")}
    return {"kind": content["kind"], **envelope, "number": number, **content}


def is_event(payload: bytes) -> bool:
    return payload.startswith(_START)
