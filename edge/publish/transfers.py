"""The agent's end of a file on its way in or out. The sender leads, and may repeat a step."""

import base64
import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

from edge.messages.command import Heading, ModelCommand, Part, Reply, Wanted

IDLE_S = 60.0


class _Transfer:
    def __init__(self) -> None:
        self._used_at = time.monotonic()

    @property
    def is_abandoned(self) -> bool:
        return time.monotonic() - self._used_at > IDLE_S


class Upload(_Transfer):
    """Held in memory, so that nothing of a broken transfer reaches the disk."""

    def __init__(self, heading: Heading, command: ModelCommand) -> None:
        super().__init__()
        self.heading, self.command, self.content = heading, command, bytearray()

    @property
    def is_complete(self) -> bool:
        return len(self.content) >= self.command.size_bytes

    @property
    def is_as_sent(self) -> bool:
        has_size = len(self.content) == self.command.size_bytes
        return has_size and hashlib.sha256(self.content).hexdigest() == self.command.sha256

    def add(self, part: Part) -> Reply:
        if part.offset == len(self.content) and (
            data := base64.b64decode(part.data, validate=True)
        ):
            self.content += data
            self._used_at = time.monotonic()
        return Reply(id=part.id, offset=len(self.content))


class Offer(_Transfer):
    """Files are asked for by number, so a sender can name no other."""

    def __init__(self, files: Sequence[Path | bytes]) -> None:
        super().__init__()
        self._files = files

    def read(self, wanted: Wanted, most_bytes: int) -> Reply:
        self._used_at, data = time.monotonic(), None
        size_bytes = min(wanted.size_bytes, most_bytes)
        try:
            if isinstance(source := self._files[wanted.file], bytes):
                content = source[wanted.offset : wanted.offset + size_bytes]
            else:
                with source.open("rb") as file:
                    file.seek(wanted.offset)
                    content = file.read(size_bytes)
            data = base64.b64encode(content).decode()
        except (OSError, IndexError):
            pass  # as when it was deleted to make room
        return Reply(id=wanted.id, file=wanted.file, offset=wanted.offset, data=data)
