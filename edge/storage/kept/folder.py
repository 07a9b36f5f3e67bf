"""The folder of kept windows: recordings, a manifest for the user to label, and a disk limit.

A file's name says all that its row does, so a row that was lost can be written again.
"""

import io
import logging
import math
import re
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from edge.diagnosis.measure.measurement import speed_band
from edge.errors import SpallwatchError
from edge.files import write_atomically
from edge.machine import Machine
from edge.recordings.manifest import Row, is_manifest, read_manifest
from edge.recordings.manifest.sheet import append_rows
from edge.recordings.npz import DESCRIPTION, Description, description_text, write_recording
from edge.storage.clock import Clock, Origin
from edge.storage.kept.segments import (
    MACHINE_FILE,
    MANIFEST,
    STAMP,
    manifest_row,
    prepare_folder,
    rpm_of,
    time_of,
    unused_path,
)
from edge.storage.store import Store
from edge.window import Window

log = logging.getLogger(__name__)

SAMPLE = "sample"
BEFORE = "before_"  # begins the kind of the windows that led up to a warning or alarm
SPARE_DISK_BYTES = 200e6  # left for the outbox, the baseline and the system
RISE_WEIGHT = 100
OUR_COLUMNS = ("file", "rpm", "time", "kept_for")
_NAME = re.compile(
    r"(\d{8}T\d{6}Z)-(sample|(?:before_)?(?:machine_)?(?:warning|alarm))-(\d+\.\d)rpm(-\d+)?\.npz"
)


@dataclass(frozen=True)
class Snapshot:
    path: Path
    time: datetime
    kind: str
    rpm: float


class SnapshotFolder:
    def __init__(self, folder: Path, machine: Machine, limit_bytes: int) -> None:
        self.folder = folder
        self.size_bytes = 0  # as of the last look
        self._machine = machine
        self._limit_bytes = limit_bytes
        self._manifest = folder / MANIFEST

    def contents(self) -> list[Snapshot]:
        """Lists the recordings, oldest first. Files with other names belong to the user."""
        names = map(_NAME.fullmatch, (path.name for path in self.folder.glob("*.npz")))
        kept = [
            Snapshot(self.folder / n[0], datetime.fromisoformat(n[1]), n[2], float(n[3]))
            for n in names
            if n
        ]
        self.size_bytes = sum(each.path.stat().st_size for each in kept)
        return sorted(kept, key=lambda each: (each.time, each.path))

    def add(self, kind: str, segment: Sequence[Window]) -> Path:
        """Raises OSError or SpallwatchError if the segment cannot be kept."""
        if not prepare_folder(self.folder, self._machine):
            # The old file stays, as it describes the recordings so far.
            stem = f"machine-until-{time_of(segment):{STAMP}}"
            (self.folder / MACHINE_FILE).rename(unused_path(self.folder, stem, ".yaml"))
            prepare_folder(self.folder, self._machine)
        for draft in self.folder.glob(".*.npz.*.tmp"):  # left by a power cut
            draft.unlink()
        if shutil.disk_usage(self.folder).free < SPARE_DISK_BYTES:
            raise SpallwatchError(
                f"{self.folder}: its disk has under {SPARE_DISK_BYTES / 1e6:g} MB free. Make room."
            )
        self._labelled()  # nothing is added while nothing could be deleted
        path = self._new_path(time_of(segment), kind, rpm_of(segment))
        write_recording(path, self._machine, segment)
        try:
            self._keep_to_limit(path)
        finally:
            self._update_manifest()
        return path

    def _new_path(self, time: datetime, kind: str, rpm: float) -> Path:
        return unused_path(self.folder, f"{time:{STAMP}}-{kind}-{rpm:.1f}rpm")

    def _keep_to_limit(self, newest: Path) -> None:
        """Labelled recordings are never deleted, so they do not count towards the limit."""
        kept, labelled = self.contents(), self._labelled()
        fixed = [each for each in kept if each.path == newest or each.path.name in labelled]
        labelled_bytes = sum(each.path.stat().st_size for each in fixed if each.path != newest)
        if newest.stat().st_size > self._limit_bytes:
            self._delete(newest)
            raise SpallwatchError(
                f"{self.folder}: a recording is larger than `keep.max_mb`. Raise it."
            )
        while self.size_bytes - labelled_bytes > self._limit_bytes:
            worth = _worth(kept)
            least = min(worth.keys() - set(fixed), key=lambda each: (worth[each], each.time))
            self._delete(least.path)
            kept.remove(least)

    def _delete(self, path: Path) -> None:
        self.size_bytes -= path.stat().st_size
        path.unlink()

    def _labelled(self) -> set[str]:
        """Returns the files that the user has labelled, in our manifest or in a copy of it."""
        sheets = (p for p in self.folder.glob("[!.~]*") if p.suffix.lower() in (".csv", ".xlsx"))
        return {
            row.path.name
            for sheet in sheets
            if sheet == self._manifest or is_manifest(sheet)
            for row in read_manifest(sheet)
            if _is_labelled(row)
        }

    def _update_manifest(self) -> None:
        rows = read_manifest(self._manifest) if self._manifest.exists() else []
        listed = {row.path.name for row in rows}
        added = [
            manifest_row(each.path.name, each.rpm, each.time) | {"kept_for": each.kind}
            for each in self.contents()
            if each.path.name not in listed
        ]
        gone = {row.file for row in rows if _NAME.fullmatch(row.file) and not row.path.exists()}
        gone -= {row.file for row in rows if _is_labelled(row)}
        if gone and len(listed) == len(gone) and not added:
            self._manifest.unlink()  # one with no rows could not be read again
        elif gone or added:
            append_rows(self._manifest, added, without=gone)


def _is_labelled(row: Row) -> bool:
    return any(cell for column, cell in row.columns.items() if column not in OUR_COLUMNS)


def _worth(kept: list[Snapshot]) -> dict[Snapshot, float]:
    """Rates each recording by the time that only it covers, divided by its age.

    Deleting the least thins out the past without ending it: the first at each speed, which shows
    the bearing at its best, goes last of all.
    """
    worth = {}
    previous: dict[tuple[str, int], datetime] = {}
    for each in kept:
        series = (each.kind, speed_band(max(each.rpm, 1)))
        gap_s = (each.time - previous[series]).total_seconds() if series in previous else math.inf
        age_s = (kept[-1].time - each.time).total_seconds()
        worth[each] = (gap_s + 1) / (age_s + 1) * (1 if each.kind == SAMPLE else RISE_WEIGHT)
        previous[series] = each.time
    return worth


class RestampingFolder(SnapshotFolder):
    """A folder whose recordings get their correct times once the clock has been set."""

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
                log.warning("The times of the kept windows cannot be corrected: %s", error)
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
            kept.path.rename(self._new_path(kept.time, kept.kind, kept.rpm))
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
