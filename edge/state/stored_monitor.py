"""A Monitor whose state outlives the process. Trouble with the disk never stops its judging."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edge.diagnosis.alarm import AlarmState
from edge.diagnosis.assessment import Assessment
from edge.diagnosis.baseline import Baseline
from edge.diagnosis.monitor import Monitor
from edge.errors import InputError, SpallwatchError
from edge.machine import Machine
from edge.state.store import BASELINE, RECORD, Record, Store, Unreadable
from edge.window import Window

log = logging.getLogger(__name__)

SAVE_EVERY_S = 600
RETRY_S = 60
LOCK_TRIES = 20
LOST = (
    "the stored baseline was lost, so earlier wear may now pass as healthy: "
    "check the bearing, then run `spallwatch reset`"
)


class StoredMonitor:
    """`start` makes the Monitor, from the stored baseline if there is one."""

    def __init__(
        self,
        folder: Path,
        machine: Machine,
        start: Callable[[Baseline | None, dict[str, AlarmState]], Monitor],
        *,
        keeps_baseline: bool,
    ) -> None:
        self._store = Store(folder)
        self._machine, self._make_monitor = machine, start
        self._keeps_baseline = keeps_baseline
        self._trouble = ""  # why the state cannot be saved
        self._unsaved_s = 0.0
        self._is_claimed = False
        with suppress(OSError):  # saving will try again, and say so
            self._claim()
        try:
            self._load()
            self._obey_reset()
            self._save()
        except InputError:
            self._store.unlock()
            raise

    @property
    def problem(self) -> str:
        return self._trouble or (LOST if self.record.was_lost else "")

    def assess(self, window: Window) -> Assessment:
        if not self._trouble:
            self._obey_reset()
        before = self._milestones()
        assessment = self.monitor.assess(window)
        self._unsaved_s += window.duration_s
        is_due = self._unsaved_s >= (RETRY_S if self._trouble else SAVE_EVERY_S)
        if is_due or self._milestones() != before:
            self._save()
        return assessment

    def close(self) -> None:
        self._save()
        self._store.unlock()

    def _claim(self) -> None:
        self._store.folder.mkdir(parents=True, exist_ok=True)
        for _ in range(LOCK_TRIES):  # `reset` holds the lock for a moment
            if self._store.lock():
                self._is_claimed = True
                return
            time.sleep(0.1)
        # No InputError, on which systemd would leave the machine unwatched for good.
        raise SpallwatchError(
            f"{self._store.folder}: another agent or `spallwatch reset` is using it. "
            "Try again when that has ended."
        )

    def _load(self) -> None:
        store = self._store
        self._found_state = store.has(RECORD) or store.has(BASELINE)
        try:
            record = store.read(RECORD, Record) or Record()
        except Unreadable:
            record = Record(has_baseline=True)
            log.warning("%s: the alarm state was damaged, so it is judged anew.", store.folder)
            self._archive(RECORD)
        self._start(record, self._load_baseline(record) if self._keeps_baseline else None)

    def _load_baseline(self, record: Record) -> Baseline | None:
        try:
            baseline = self._store.read(BASELINE, Baseline)
        except Unreadable:
            baseline, record.was_lost = None, True
            self._archive(BASELINE)
        record.was_lost |= record.has_baseline and baseline is None
        if record.was_lost:
            log.warning("%s: %s", self._store.folder, LOST)
        if baseline and not baseline.layout.fits(self._machine.layout):
            baseline, record.set_aside = None, self._archive(BASELINE)
            log.warning("The signals, rates or window changed, so a new baseline is learned.")
        if baseline is None:
            record.has_baseline = False
        return baseline

    def _archive(self, name: str) -> str | None:
        with suppress(OSError):  # saving will fail too, and say so
            return self._store.archive(name)
        return None

    def _start(self, record: Record, baseline: Baseline | None) -> None:
        self.record = record
        self.monitor = self._make_monitor(baseline, record.alarms)
        record.alarms = {name: alarm.state for name, alarm in self.monitor.alarms.items()}
        self._saved: dict[str, str] = {}

    def _obey_reset(self) -> None:
        if self._store.is_reset_requested():
            self._save()
            try:
                self._start(self._store.reset(), None)
                log.info("Reset: the alarm is cleared, and the old baseline is archived.")
            except OSError as error:
                self._note_trouble(error)

    def _milestones(self) -> tuple[object, ...]:
        """What a crash must not lose. The rest is saved now and then, to spare the SD card."""
        monitor = self.monitor
        alarms = [(each.level, each.fault) for each in self.record.alarms.values()]
        return alarms, monitor.learned_share == 1, len(monitor.baseline.bands)

    def _save(self) -> None:
        self._unsaved_s = 0
        try:
            if not self._is_claimed:
                self._claim()
                # A folder that was out of reach at the start may hold the real baseline.
                if not self._found_state and self._store.has(RECORD):
                    self._load()
            # The alarm goes first: a crash between the two must not keep a baseline without it.
            self._write_if_changed(RECORD, self.record)
            if self._keeps_baseline and self.monitor.baseline.bands:
                self._write_if_changed(BASELINE, self.monitor.baseline)
                self.record.has_baseline = True
                self._compare_with_old_bearing()
                self._write_if_changed(RECORD, self.record)
            self._trouble = ""
        except OSError as error:
            self._note_trouble(error)

    def _write_if_changed(self, name: str, stored: Record | Baseline) -> None:
        text = stored.model_dump_json()
        if text != self._saved.get(name):
            self._store.write(name, stored)
            self._saved[name] = text

    def _note_trouble(self, error: OSError) -> None:
        if not self._trouble:
            log.warning("%s: %s. Judging goes on.", self._store.folder, error.strerror)
        self._trouble = f"the state cannot be saved ({error.strerror}), so a restart would lose it"

    def _compare_with_old_bearing(self) -> None:
        record = self.record
        if record.replaced and record.louder_db is None and self.monitor.learned_share == 1:
            with suppress(Unreadable):
                old = self._store.read(record.replaced, Baseline)
                if old and old.layout.fits(self._machine.layout):
                    record.louder_db = self.monitor.baseline.louder_than_db(old)
