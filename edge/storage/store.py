"""The baseline and the alarm state on disk. Each is kept twice, with a checksum."""

import fcntl
import itertools
import json
import logging
import os
import zlib
from pathlib import Path
from typing import TypeVar

from edge.atomic import write_atomically
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.stored import Stored
from edge.errors import check_format
from edge.storage.migrations import baseline_from_1, record_from_1
from edge.storage.requests import Accept, RequestFile, Reset, with_answer
from edge.storage.state import Record

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
BASELINE = "baseline"
RECORD = "alarm"

StoredT = TypeVar("StoredT", bound=Stored)


class Unreadable(Exception):
    """Files exist, but no copy is whole."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.resets, self.accepts = RequestFile(folder, Reset), RequestFile(folder, Accept)
        self._lock: int | None = None

    def lock(self) -> bool:
        """False if an agent or `reset` has these files. The kernel frees them when it dies."""
        descriptor = os.open(self.folder / "diagnosis.lock", os.O_RDONLY | os.O_CREAT, 0o644)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self._lock = descriptor
        return True

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def has(self, name: str) -> bool:
        return any(map(os.path.lexists, self._copies(name)))

    def read(self, name: str, kind: type[StoredT]) -> StoredT | None:
        """None if it was never written."""
        copies = [path for path in self._copies(name) if os.path.lexists(path)]
        failure = None
        for path in copies:
            try:
                return kind.model_validate(_unpack(path, kind))
            except OSError as error:  # it may pass, and says nothing against the content
                failure = error
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                log.warning("%s cannot be read: %s", path, str(error).partition("\n")[0])
        if copies:
            raise failure or Unreadable
        return None

    def write(self, name: str, stored: Stored) -> None:
        content = stored.model_dump(mode="json")
        packed = {"format_version": FORMAT_VERSION, "crc32": _crc(content), "content": content}
        self.folder.mkdir(parents=True, exist_ok=True)
        for path in self._copies(name):
            write_atomically(path, json.dumps(packed).encode())

    def archive_name(self, name: str) -> str | None:
        """What `archive` will call it; None if there is nothing to archive."""
        names = (f"old-{name}-{number}" for number in itertools.count(1))
        return next(n for n in names if not self.has(n)) if self.has(name) else None

    def archive(self, name: str) -> str | None:
        """Moves it out of use, and gives the name that it now has."""
        if free := self.archive_name(name):
            copies = [path for path in self._copies(name) if os.path.lexists(path)]
            for path, target in zip(copies, self._copies(free), strict=False):
                path.rename(target)
        return free

    def read_if_whole(self, name: str, kind: type[StoredT]) -> StoredT | None:
        try:
            return self.read(name, kind)
        except Unreadable:
            return None

    def reset(self) -> None:
        """Carries out the request. The record goes first, so that a crash only repeats the work."""
        self.check_versions()
        request, old = self.resets.read(), self.read_if_whole(RECORD, Record) or Record()
        record = Record(
            agent_id=old.agent_id,
            memory=old.memory.after_reset(request.component),
            replaced=old.sound_archive(self.archive_name(BASELINE)),
            bearing=request.bearing,
            answers=with_answer(old.answers, request.answer),
        )
        # Where another component stays raised, it needs the baseline that vouched for its health.
        source = record.replaced if old.memory.accepted and record.replaced else BASELINE
        kept = self.read_if_whole(source, Baseline) if record.memory.is_raised else None
        if name := self.archive_name(RECORD):
            self.write(name, old)
        self.write(RECORD, record)
        self.archive(BASELINE)
        if kept and not kept.is_suspect:
            self.write(BASELINE, kept)
        self.accepts.remove()
        self.resets.remove()

    def check_versions(self) -> None:
        self.read_if_whole(BASELINE, Baseline)
        self.read_if_whole(RECORD, Record)

    def _copies(self, name: str) -> tuple[Path, Path]:
        return self.folder / f"{name}.json", self.folder / f"{name}.spare.json"


def _unpack(path: Path, kind: type[Stored]) -> object:
    packed = json.loads(path.read_bytes())
    check_format(path, "state", packed["format_version"], FORMAT_VERSION)
    if packed["crc32"] != _crc(packed["content"]):
        raise ValueError("it fails its checksum")
    if packed["format_version"] == 1:
        return (baseline_from_1 if kind is Baseline else record_from_1)(packed["content"])
    return packed["content"]


def _crc(content: object) -> int:
    return zlib.crc32(json.dumps(content).encode())
