"""A Monitor whose state outlives the process. Trouble with the disk never stops its judging."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edge.diagnosis.assessment import Assessment
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.monitor import Monitor
from edge.diagnosis.verdict.memory import Memory
from edge.errors import InputError, SpallwatchError
from edge.machine import Machine
from edge.storage.requests import Accept, Reset, with_answer
from edge.storage.state import Record
from edge.storage.store import BASELINE, RECORD, Store, Unreadable
from edge.window import Window

log = logging.getLogger(__name__)

SAVE_EVERY_S = 600
RETRY_S = 60
LOCK_TRIES = 20
LOST = (
    "the stored baseline was lost, so earlier wear may have been learned: "
    "inspect the bearing, then run `spallwatch accept`"
)


class StoredMonitor:
    """`start` makes the Monitor, from the stored baseline, the memory and the old baseline."""

    def __init__(
        self,
        folder: Path,
        agent_id: str,
        machine: Machine,
        start: Callable[[Baseline | None, Memory, Baseline | None], Monitor],
        *,
        keeps_baseline: bool,
    ) -> None:
        self._store = Store(folder)
        self._machine, self._make_monitor = machine, start
        self._agent_id, self._is_local = agent_id, keeps_baseline
        self._trouble = ""  # why the state cannot be saved
        self._unsaved_s = 0.0
        self._is_claimed = self._is_unread = False
        with suppress(OSError):  # saving will try again, and say so
            self._claim()
        try:
            self._load_or_doubt()
            if not self._is_unread:
                self._obey_requests()
            self._save()
        except InputError:
            self._store.unlock()
            raise

    @property
    def problem(self) -> str:
        return self._trouble or (LOST if self.record.was_lost else "")

    def assess(self, window: Window, maintenance: str = "") -> Assessment:
        """`maintenance` is the reason to judge nothing, if there is one."""
        if not self._trouble:
            self._obey_requests()
        before = self._milestones()
        monitor = self.monitor
        assessment = (
            monitor.stand_by(window, maintenance) if maintenance else monitor.assess(window)
        )
        self._unsaved_s += window.duration_s
        is_due = self._unsaved_s >= (RETRY_S if self._trouble else SAVE_EVERY_S)
        if is_due or self._milestones() != before:
            self._save()
        return assessment

    def obey(self, request: Accept | Reset) -> None:
        """Now or never, as its sender waits for the result. Raises OSError or SpallwatchError."""
        store = self._store
        if self._trouble:
            raise SpallwatchError(self._trouble)
        self._obey_requests()  # a local one must not be overwritten
        if isinstance(request, Accept):
            store.accepts.write(request)
        else:
            store.resets.write(request)
        self._obey_requests()
        if request.answer not in self.record.answers:
            (store.accepts if isinstance(request, Accept) else store.resets).remove()
            raise SpallwatchError(self._trouble or "the state could not be changed")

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

    def _load_or_doubt(self) -> None:
        try:
            self._load()
        except OSError:  # saving will try again, and say so
            self._is_unread = True
            self._start(Record(was_lost=True), None)

    def _load(self) -> None:
        store = self._store
        self._found_state = store.has(RECORD) or store.has(BASELINE)
        try:
            record = store.read(RECORD, Record) or Record()
        except Unreadable:
            record = Record(has_baseline=True)
            log.warning("%s: the alarm state was damaged, so it is judged anew.", store.folder)
            self._archive(RECORD)
        if record.agent_id not in (None, self._agent_id):
            record = self._in_place_of(record)
        record.agent_id = self._agent_id
        keeps_baseline = self._is_local or record.is_accepted
        self._start(record, self._load_baseline(record) if keeps_baseline else None)

    def _in_place_of(self, other: Record) -> Record:
        """A cloned card brings another motor's state, and perhaps an answer to its alarm."""
        sound = other.sound_archive(self._store.archive_name(BASELINE))
        names = [name for name in map(self._archive, (BASELINE, RECORD)) if name]
        with suppress(OSError):
            self._store.accepts.remove()
        text = f"{', '.join(f'{name}.json' for name in names)}: they belong to {other.agent_id}"
        log.warning("%s: set aside %s. A new baseline is learned.", self._store.folder, text)
        # It may be the same motor under a new name, whose damage must not be learned.
        memory = other.memory.after_reset()
        return Record(
            set_aside=text, memory=memory, replaced=sound if memory.before_reset else None
        )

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
            baseline, name = None, self._archive(BASELINE)
            record.set_aside = f"{name}.json: the signals, rates or window changed"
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
        self.monitor = self._make_monitor(baseline, record.memory, self._old_baseline())
        if record.was_lost:
            self.monitor.baseline.doubt = LOST
        self._saved: dict[str, int] = {}

    def _old_baseline(self) -> Baseline | None:
        """The last that vouched for health, while it is still needed."""
        record = self.record
        is_needed = record.louder_db is None or record.memory.before_reset or record.memory.accepted
        if not record.replaced or not is_needed:
            return None
        old = self._store.read_if_whole(record.replaced, Baseline)
        return old if old and old.is_ready and old.layout.fits(self._machine.layout) else None

    def _obey_requests(self) -> None:
        try:
            if self._store.resets.is_waiting():
                self._save()
                self._store.reset()
                self._load()
                log.info("Reset, as requested.")
            if self._store.accepts.is_waiting():
                self._accept(self._store.accepts.read())
        except OSError as error:
            self._note_trouble(error)

    def _accept(self, request: Accept) -> None:
        record = self.record
        self._save()
        if not self.monitor.learns:  # a model's, which is kept as the first day's
            self._store.archive(BASELINE)
            self._store.write(BASELINE, self.monitor.baseline)
        sound = record.sound_archive(self._store.archive_name(BASELINE))
        baseline = record.memory.accept(self.monitor.baseline, request.note)
        record.answers = with_answer(record.answers, request.answer)
        if not baseline.bands:
            self._store.archive(BASELINE)
            record.replaced = sound
        record.is_accepted, record.was_lost = True, False
        self._start(record, baseline)
        self._save()
        self._store.accepts.remove()
        log.info("Accept: %s.", record.memory.note)

    def _milestones(self) -> tuple[object, ...]:
        """What a crash must not lose. The rest is saved now and then, to spare the SD card."""
        memory, baseline = self.record.memory, self.monitor.baseline
        alarms = [(each.level, each.fault, each.is_lasting) for each in memory.every_alarm.values()]
        confirmed = sum(band.is_confirmed for band in baseline.bands)
        return alarms, memory.has_verdict, baseline.is_ready, confirmed, memory.note

    def _save(self) -> None:
        self._unsaved_s = 0
        try:
            if not self._is_claimed:
                self._claim()
                # A folder that was out of reach at the start may hold the real baseline.
                if not self._found_state and self._store.has(RECORD):
                    self._load()
            if self._is_unread:
                self._load()
                self._is_unread = False
            # The alarm goes first: a crash between the two must not keep a baseline without it.
            self._write_if_changed(RECORD, self.record)
            if self.monitor.learns and (self.monitor.baseline.bands or self.record.is_accepted):
                self._write_if_changed(BASELINE, self.monitor.baseline)
                self.record.has_baseline = True
                self._compare_with_old_bearing()
                self._write_if_changed(RECORD, self.record)
            self._trouble = ""
        except OSError as error:
            self._note_trouble(error)

    def _write_if_changed(self, name: str, stored: Record | Baseline) -> None:
        digest = hash(stored.model_dump_json())
        if digest != self._saved.get(name):
            self._store.write(name, stored)
            self._saved[name] = digest

    def _note_trouble(self, error: OSError) -> None:
        if not self._trouble:
            log.warning("%s: %s. Judging goes on.", self._store.folder, error.strerror)
        self._trouble = f"the state cannot be saved ({error.strerror}), so a restart would lose it"

    def _compare_with_old_bearing(self) -> None:
        baseline = self.monitor.baseline
        is_new = self.record.louder_db is None and not self.record.is_accepted
        if is_new and baseline.is_ready and (old := self._old_baseline()):
            self.record.louder_db = baseline.louder_than_db(old)
