"""The component topics that a broker may retain, for an agent that may not read them there."""

import logging
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from edge.atomic import write_atomically
from edge.versions import NewerFormat, check_format

FORMAT_VERSION = 1
log = logging.getLogger(__name__)


class _Version(BaseModel):
    format_version: int = FORMAT_VERSION


class _Stored(_Version):
    parent: str
    levels: list[str]


class TopicList:
    """It is written only when it changes. A fault of its file costs only the list."""

    def __init__(self, state_dir: Path, parent: str) -> None:
        self._path, self._parent = state_dir / "components.json", parent
        self.topics: set[str] = set()
        self._is_newer = False
        try:
            with suppress(OSError, ValueError):
                content = self._path.read_bytes()
                found = _Version.model_validate_json(content).format_version
                check_format(self._path, "list of topics", found, FORMAT_VERSION)
                stored = _Stored.model_validate_json(content)
                if stored.parent == parent:  # a cloned card lists another agent's
                    levels = (each for each in stored.levels if not set(each) & set("/+#"))
                    self.topics = {f"{parent}/{each}" for each in levels}
        except NewerFormat as error:
            self._is_newer = True
            log.error("%s", error)

    def replace(self, topics: set[str]) -> None:
        if topics == self.topics:
            return
        self.topics = topics
        levels = sorted(topic.rpartition("/")[2] for topic in topics)
        try:
            if not self._is_newer:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                stored = _Stored(parent=self._parent, levels=levels)
                write_atomically(self._path, stored.model_dump_json().encode())
        except OSError as error:
            log.warning("%s: cannot save it: %s", self._path, error.strerror)
