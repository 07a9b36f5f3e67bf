"""The folder of kept windows: recordings, a manifest for the user to label, and a disk limit.

A file's name says all that its row does, so a row that was lost can be written again.
"""

import math
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from edge.errors import SpallwatchError
from edge.machine import Machine
from edge.recordings.manifest import Row, is_manifest, read_manifest
from edge.recordings.manifest.sheet import append_rows
from edge.recordings.npz import write_recording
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
from edge.window import Window

SAMPLE = "sample"
SPARE_DISK_BYTES = 200e6  # left for the outbox, the baseline and the system
RISE_WEIGHT = 100
SPEED_BAND = 1.1
OUR_COLUMNS = ("file", "rpm", "time", "kept_for")
_NAME = re.compile(
    r"(\d{8}T\d{6}Z)-(sample|(?:machine_)?(?:warning|alarm))-(\d+\.\d)rpm(-\d+)?\.npz"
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
        """Oldest first. Files under other names are the user's, and are left alone."""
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
        path = unused_path(
            self.folder, f"{time_of(segment):{STAMP}}-{kind}-{rpm_of(segment):.1f}rpm"
        )
        write_recording(path, self._machine, segment)
        try:
            self._keep_to_limit(path)
        finally:
            self._update_manifest()
        return path

    def _keep_to_limit(self, newest: Path) -> None:
        kept, labelled = self.contents(), self._labelled()
        fixed = [each for each in kept if each.path == newest or each.path.name in labelled]
        if sum(each.path.stat().st_size for each in fixed) > self._limit_bytes:
            self._delete(newest)
            raise SpallwatchError(
                f"{self.folder}: beside the labelled recordings there is no room for another. "
                "Move them away, or raise `keep.max_mb`."
            )
        while self.size_bytes > self._limit_bytes:
            worth = _worth(kept)
            least = min(worth.keys() - set(fixed), key=lambda each: (worth[each], each.time))
            self._delete(least.path)
            kept.remove(least)

    def _delete(self, path: Path) -> None:
        self.size_bytes -= path.stat().st_size
        path.unlink()

    def _labelled(self) -> set[str]:
        """Files that the user has written anything about, in our manifest or in a copy of it."""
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
    """The time that each alone covers, against its age.

    Deleting the least thins out the past without ending it: the first at each speed, which shows
    the bearing at its best, goes last of all.
    """
    worth = {}
    previous: dict[tuple[str, int], datetime] = {}
    for each in kept:
        series = (each.kind, round(math.log(max(each.rpm, 1), SPEED_BAND)))
        gap_s = (each.time - previous[series]).total_seconds() if series in previous else math.inf
        age_s = (kept[-1].time - each.time).total_seconds()
        worth[each] = (gap_s + 1) / (age_s + 1) * (1 if each.kind == SAMPLE else RISE_WEIGHT)
        previous[series] = each.time
    return worth
