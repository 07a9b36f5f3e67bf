"""bdSeq, which pairs a death with its birth, counted over restarts."""

from pathlib import Path

from pydantic import BaseModel

from edge.storage.small_file import SmallFile

FORMAT_VERSION = 1


class _Stored(BaseModel):
    bd_seq: int


class BdSeq:
    """A host copes with a count that starts over."""

    def __init__(self, state_dir: Path) -> None:
        path = state_dir / "sparkplug.json"
        self._file = SmallFile(path, "bdSeq count", FORMAT_VERSION, version_key="format")
        stored = self._file.load(_Stored)
        self.value = stored.bd_seq if stored else -1

    def advance(self) -> None:
        self.value = (self.value + 1) % 256
        self._file.save(_Stored(bd_seq=self.value))
