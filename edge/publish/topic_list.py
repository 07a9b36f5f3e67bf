"""The component topics that a broker may retain, for an agent that may not read them there."""

from pathlib import Path

from pydantic import BaseModel

from edge.storage.small_file import SmallFile

FORMAT_VERSION = 1


class _Stored(BaseModel):
    parent: str
    levels: list[str]


class TopicList:
    """It is written only when it changes."""

    def __init__(self, state_dir: Path, parent: str) -> None:
        self._file = SmallFile(state_dir / "components.json", "list of topics", FORMAT_VERSION)
        self._parent, stored = parent, self._file.load(_Stored)
        # A cloned card lists another agent's.
        levels = stored.levels if stored and stored.parent == parent else []
        self.topics = {f"{parent}/{each}" for each in levels if not set(each) & set("/+#")}

    def replace(self, topics: set[str]) -> None:
        if topics == self.topics:
            return
        self.topics = topics
        levels = sorted(topic.rpartition("/")[2] for topic in topics)
        self._file.save(_Stored(parent=self._parent, levels=levels))
