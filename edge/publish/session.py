"""What a wire format must do. It decides topics and payloads, never what is sent when."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from edge.messages.fields import Message
from edge.mqtt.link import Answer, Link, Received, Will
from edge.publish.evidence_delivery import EvidenceDelivery

CANNOT_START = "the agent cannot start"  # begins the `reason` of the one message that it sends

Handler = Callable[[bytes, bool], bool]
"""Takes a payload and its retained flag; returns False if the payload is malformed."""


class Session(Protocol):
    handlers: dict[str, Handler]  # by the topic to subscribe to, once it is open
    evidence: EvidenceDelivery

    command_topic: str

    @property
    def is_heard(self) -> bool:
        """Whether data may be sent. If it turns False, the connection is ended."""

    @property
    def takes_history(self) -> bool: ...

    def will(self) -> Will:
        """Called once for each CONNECT packet."""

    def open(self, link: Link) -> None: ...

    def begin(self, info: dict[str, Any], latest: bytes | None) -> None:
        """Called once it is heard, with the newest message that will not be sent live."""

    def send_live(self, payloads: list[bytes]) -> list[int]:
        """Health messages and events. Returns for each the ticket whose answer confirms it."""

    def send_history(self, payloads: list[bytes]) -> list[int]: ...

    @property
    def reply_room_bytes(self) -> int: ...

    def send_reply(self, payload: bytes) -> None:
        """To a part of a transfer. It may be lost, as its sender asks again."""

    def send_info(self, info: dict[str, Any]) -> None: ...

    def set_components(self, messages: list[Message]) -> None:
        """Those of the newest window. They are not replayed, so only the newest matter."""

    def send_components(self, is_last: bool) -> bool:
        """Sends what is due of them, then the evidence. True while it waits for an answer."""

    def take(self, event: Received | Answer) -> bool:
        """Sees every event first. True if it needs no handler, or no second try by the caller."""

    def tick(self, has_history: bool) -> None: ...

    def take_missed(self) -> Iterable[bytes]:
        """Messages that the broker confirmed, but that may not have reached their consumer."""

    def close(self) -> None:
        """Ends the connection in good order."""
