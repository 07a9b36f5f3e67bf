"""A message's times, on their way through the outbox.

One that is made before the clock is set waits with an extra key, which says where each of its
times was read. That key never goes out.
"""

import json
from collections.abc import Sequence

from edge.messages.fields import Message, to_json
from edge.storage.clock import Clock, Origin

_ORIGINS = "unset_clock"
_MARK = f'"{_ORIGINS}":{{'.encode()


def for_waiting(messages: Sequence[Message], clock: Clock) -> list[bytes]:
    """All of one window together, as the clock remembers the times of one call."""
    found = clock.origins(ts for message in messages for ts in _times(message).values())
    return [_with_origins(message, found, clock) for message in messages]


def _times(message: Message) -> dict[str, int]:
    return {k: ts for k, ts in message.items() if k.split("_")[-1] == "ts" and ts is not None}


def _with_origins(message: Message, found: dict[int, Origin | None], clock: Clock) -> bytes:
    origins = {key: origin for key, ts in _times(message).items() if (origin := found[ts])}
    if clock.is_set:
        return to_json(_corrected(message, origins, clock) | {"clock_synced": 1})
    return to_json(message | {"clock_synced": 0} | ({_ORIGINS: origins} if origins else {}))


def for_broker(payload: bytes, clock: Clock) -> bytes:
    if _MARK not in payload:
        return payload
    message = json.loads(payload)
    origins = {key: Origin(*origin) for key, origin in message.pop(_ORIGINS).items()}
    return to_json(_corrected(message, origins, clock))


def _corrected(message: Message, origins: dict[str, Origin], clock: Clock) -> Message:
    moved = {
        key: message[key] + correction_ms
        for key, origin in origins.items()
        if (correction_ms := clock.correction_ms(origin)) is not None
    }
    return message | moved | ({"clock_synced": 1} if "ts" in moved else {})
