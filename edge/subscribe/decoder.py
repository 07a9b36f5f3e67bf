"""For subscribers: what an agent says in JSON, whichever format has carried it."""

from edge.messages.sparkplug.metrics import EVENT, EVIDENCE, REPLY
from edge.messages.sparkplug.payload import texts
from edge.mqtt.config import NAMESPACE
from edge.mqtt.link import MAX_PAYLOAD_BYTES, Received

_LEAVES = {"Agent/info": "info", EVENT: "event", EVIDENCE: "evidence", REPLY: "reply"}


def contents_of(message: Received) -> list[tuple[str, bytes]]:
    """Each with the last level of its JSON topic, such as `event`. Raises ValueError."""
    if not 0 < len(message.payload) <= MAX_PAYLOAD_BYTES:
        return []
    if not message.topic.startswith(f"{NAMESPACE}/"):
        return [(message.topic.rpartition("/")[2], message.payload)]
    found = texts(message.payload)
    return [(_LEAVES[name], text.encode()) for name, text in found if name in _LEAVES]
