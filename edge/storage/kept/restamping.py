"""A folder of kept windows whose times are put right once the clock has been set."""

import io
import logging
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from edge.errors import SpallwatchError
from edge.files import write_atomically
from edge.machine import Machine
from edge.recordings.manifest import read_manifest
from edge.recordings.manifest.sheet import append_rows
from edge.recordings.npz import DESCRIPTION, Description, description_text
from edge.storage.clock import Clock, Origin
from edge.storage.kept.folder import Snapshot, SnapshotFolder
from edge.storage.kept.segments import STAMP, manifest_row, unused_path
from edge.storage.store import Store
from edge.window import Window

log = logging.getLogger(__name__)


class RestampingFolder(SnapshotFolder):
    def __init__(self, folder: Path, machine: Machine, limit_bytes: int, clock: Clock) -> None:
        super().__init__(folder, machine, limit_bytes)
        self._clock, self._store, self._problem = clock, Store(folder.parent), ""
        # By file name, then by each window's `start_ms`.
        self._waiting = self._store.recall("unset_kept", dict[str, dict[int, Origin]]) or {}

    def add(self, kind: str, segment: Sequence[Window]) -> Path:
        found = {each.start_ms: self._clock.unset_origin(each.start_ms) for each in segment}
        path = super().add(kind, segment)
        if origins := {start_ms: origin for start_ms, origin in found.items() if origin}:
            self._waiting[path.name] = origins
            self._store.remember("unset_kept", self._waiting)
        return path

    def restamp(self) -> None:
        """Call it now and then. A failure is logged, and tried again the next time."""
        try:
            for name, origins in list(self._waiting.items()):
                boots = {each.boot for each in origins.values()}
                if not self._clock.is_set and self._clock.boot in boots:
                    continue  # an earlier boot's clock will never be set, but ours may
                steps_ms = {ms: self._clock.correction_ms(each) for ms, each in origins.items()}
                for kept in (each for each in self.contents() if each.path.name == name):
                    self._move(kept, {ms: ms + step for ms, step in steps_ms.items() if step})
                del self._waiting[name]
                self._store.remember("unset_kept", self._waiting)
        except (OSError, SpallwatchError) as error:
            if str(error) != self._problem:
                log.warning("Kept windows cannot be given their right time: %s", error)
            self._problem = str(error)

    def _move(self, kept: Snapshot, true_ms: dict[int, int]) -> None:
        """It may be repeated after a crash. A labelled file keeps its name, which others use."""
        if not true_ms:
            return
        try:
            start_ms = _rewrite(kept.path, true_ms)
        except (ValueError, LookupError, zipfile.BadZipFile, zlib.error):
            log.warning("%s is damaged, so it keeps its wrong time", kept.path)
            return
        kept = replace(kept, time=datetime.fromtimestamp(start_ms // 1000, UTC))
        if kept.path.name in self._labelled():
            time = manifest_row("", 0, kept.time)["time"]
            rows = [row for row in read_manifest(self._manifest) if row.file == kept.path.name]
            cells = [{**row.columns, "time": time} for row in rows]
            append_rows(self._manifest, cells, without={kept.path.name})
        else:
            stem = f"{kept.time:{STAMP}}-{kept.kind}-{kept.rpm:.1f}rpm"
            kept.path.rename(unused_path(self.folder, stem))
            self._update_manifest()


def _rewrite(path: Path, true_ms: dict[int, int]) -> int:
    """Returns the recording's new start."""
    description = Description.model_validate_json(description_text(path))
    for part in description.parts:
        part.start_ms = true_ms.get(part.start_ms, part.start_ms)
    content = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(content, "w") as new:
        for entry in old.infolist():
            is_description = entry.filename == DESCRIPTION
            new.writestr(
                entry, description.model_dump_json() if is_description else old.read(entry)
            )
    write_atomically(path, content.getvalue())
    return description.parts[0].start_ms
