"""Gets ready what a `fetch` asks for. Packing and listing are slow, so a thread does them."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edge.errors import SpallwatchError
from edge.machine import Machine
from edge.messages.command import FetchCommand
from edge.recordings.manifest import read_manifest
from edge.recordings.npz import recording_bytes
from edge.settings import load_settings
from edge.storage.kept.fetched import Listed, Listing
from edge.storage.kept.folder import SnapshotFolder
from edge.storage.kept.segments import (
    MACHINE_FILE,
    MANIFEST,
    STAMP,
    JudgedWindow,
    rpm_of,
    split_into_segments,
    time_of,
)
from edge.storage.kept.selector import windows_within
from edge.window import Window

Files = list[Path | bytes]  # the listing, then the recordings


class Fetcher:
    def __init__(self, kept: Path) -> None:
        self._kept = kept
        self._pool = ThreadPoolExecutor(1, "fetch")
        self._jobs: list[tuple[FetchCommand, Future[Files]]] = []
        self._fresh: FetchCommand | None = None
        self._windows: list[Window] = []

    def begin(self, command: FetchCommand, machine: Machine) -> None:
        if not command.fresh_s:
            self._submit(command, lambda: _kept_files(self._kept, machine, command))
        elif self._fresh:
            raise SpallwatchError("fresh windows are being taken for another `fetch`")
        else:
            self._fresh = command

    def note(self, judged: JudgedWindow, machine: Machine) -> None:
        """Fresh windows end early if the machine stops running steadily."""
        if not (command := self._fresh):
            return
        windows = self._windows
        if judged.can_be_trained_on:
            windows.append(judged.window)
            if len(windows) < windows_within(command.fresh_s or 0, judged.window):
                return
        self._fresh, self._windows = None, []
        self._submit(command, lambda: _fresh_files(windows, machine, judged))

    def finished(self) -> Iterator[tuple[FetchCommand, Future[Files]]]:
        while self._jobs and self._jobs[0][1].done():
            yield self._jobs.pop(0)

    def _submit(self, command: FetchCommand, job: Callable[[], Files]) -> None:
        self._jobs.append((command, self._pool.submit(job)))


def _kept_files(folder: Path, machine: Machine, command: FetchCommand) -> Files:
    kept = SnapshotFolder(folder, machine, 0).contents()
    chosen = [each for each in kept if command.kept_for in (None, each.kind)][-command.last :]
    if not chosen:
        which = f" for `{command.kept_for}`" if command.kept_for else ""
        raise SpallwatchError(f"no windows are kept{which}. Ask for fresh ones.")
    rows = read_manifest(folder / MANIFEST) if (folder / MANIFEST).exists() else []
    labels = {
        row.path.name: {key: getattr(row, key) for key in ("condition", "severity", "bearing")}
        for row in rows
    }
    listed = [
        Listed(
            name=e.path.name, rpm=e.rpm, time=e.time, kept_for=e.kind, **labels.get(e.path.name, {})
        )
        for e in chosen
    ]
    listing = Listing(machine=load_settings(folder / MACHINE_FILE, Machine), recordings=listed)
    return [listing.as_bytes(), *(each.path for each in chosen)]


def _fresh_files(windows: list[Window], machine: Machine, last: JudgedWindow) -> Files:
    if not windows:
        raise SpallwatchError(f"no steady running to record ({last.state}: {last.reason})")
    segments = split_into_segments(windows)
    listed = [
        Listed(
            name=f"{time_of(each):{STAMP}}-fresh-{each[0].start_ms % 1000:03}-{len(each)}.npz",
            rpm=rpm_of(each),
            time=time_of(each),
            kept_for="fresh",
        )
        for each in segments
    ]
    listing = Listing(machine=machine, recordings=listed)
    return [listing.as_bytes(), *(recording_bytes(machine, each) for each in segments)]
