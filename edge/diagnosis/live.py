"""The Monitor as the agent runs it: with its model, its speed and its state on disk."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Self

from edge.config import AgentConfig
from edge.diagnosis.baseline import Baseline
from edge.diagnosis.findings import fault_codes
from edge.diagnosis.health import Health
from edge.diagnosis.model_file import Model, load_model
from edge.diagnosis.monitor import Monitor
from edge.diagnosis.rows import is_history
from edge.diagnosis.speed import TopicSpeed
from edge.diagnosis.store import BASELINE, RECORD, Record, Store, Unreadable, playback_manifest
from edge.errors import InputError
from edge.machine import Machine
from edge.recordings.manifest import read_manifest
from edge.settings import load_settings
from edge.window import DeviceStatus, Window

log = logging.getLogger(__name__)

SAVE_EVERY_S = 600
RETRY_S = 60
LOUDER_DB = 3
LOCK_TRIES = 20
LOST = (
    "the stored state was damaged, so earlier wear may now pass as healthy: "
    "check the bearing, then run `spallwatch reset`"
)


def load_machine_and_model(config: AgentConfig) -> tuple[Machine, Model | None]:
    model = load_model(config.model) if config.model else None
    if config.machine:
        machine = load_settings(config.machine, Machine)
    else:
        assert model
        machine = model.machine
    try:
        if model:
            model.check_fits(machine)
    except InputError as error:
        raise InputError(f"{config.model}: {error}") from error
    if config.speed is None and playback_manifest(config) is None:
        raise InputError(
            "the config has no `speed`, which only playback can do without. "
            "Add one, such as `speed: {rpm: 1475}`."
        )
    if config.speed and config.speed.source == "current" and not machine.signals_of("current"):
        raise InputError(
            f"`speed: {{from: current}}` needs a current signal, and machine {machine.name} has "
            "none. Add one, or give the speed another way."
        )
    return machine, model


class LiveMonitor:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self.machine, self._model = load_machine_and_model(config)
        manifest = playback_manifest(config)
        self._is_history = manifest is not None and is_history(read_manifest(manifest))

        self.subscriptions: dict[str, Callable[[bytes, bool], bool]] = {}
        self._topic = None
        if config.speed and config.speed.topic:
            self._topic = TopicSpeed(config.speed)
            self.subscriptions[config.speed.topic] = self._topic.receive

        self._store = Store(config)
        self._trouble = ""  # why the state cannot be saved
        self._unsaved_s = 0.0
        self._claim_folder()
        try:
            self._load()
            self._obey_reset()
            self._save()
        except InputError:
            self._store.unlock()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._save()
        self._store.unlock()

    def assess(self, window: Window) -> Health:
        if self._topic:
            window = replace(
                window, rpm=self._topic.take(window.duration_s / self._config.source.pace)
            )
        if not self._trouble:
            self._obey_reset()
        before = self._milestones()
        health = self._monitor.assess(window)
        self._unsaved_s += window.duration_s
        is_due = self._unsaved_s >= (RETRY_S if self._trouble else SAVE_EVERY_S)
        if is_due or self._milestones() != before:
            self._save()
        return self._with_notices(health)

    def reload_model(self) -> None:
        machine, model = load_machine_and_model(self._config)
        if not Baseline.empty(self.machine).fits(machine):
            raise InputError(
                f"{self._config.machine or self._config.model}: its signals, rates or window "
                "differ from those being measured. Restart the agent to use it."
            )
        self.machine = self._monitor.machine = machine
        self._model = self._monitor.model = model
        if model and self._config.baseline == "model":
            self._monitor.baseline = model.baseline

    def info(self) -> dict[str, object]:
        model, monitor, record = self._model, self._monitor, self._record
        bands = monitor.baseline.bands
        return {
            "machine": self.machine.name,
            "model": model
            and {
                "sha256": model.sha256,
                "classes": list(model.classes),
                "tested_on_unseen_bearings": model.tested_on_unseen_bearings,
            },
            "signals": [signal.model_dump() for signal in self.machine.signals],
            "baseline": {
                "source": self._config.baseline,
                "speeds_rpm": sorted({round(band.rpm) for band in bands}),
                "provisional": monitor.learns and not (bands and all(b.is_frozen for b in bands)),
                "bearing": record.bearing,
                "louder_than_old_db": record.louder_db,
                "set_aside": record.set_aside
                and f"{record.set_aside}.json: the signals, rates or window changed",
                "problem": self._problem() or None,
            },
            "fault_codes": fault_codes(model),
        }

    def _claim_folder(self) -> None:
        store = self._store
        try:
            store.folder.mkdir(parents=True, exist_ok=True)
            for _ in range(LOCK_TRIES):  # `reset` holds the lock for a moment
                if store.lock():
                    return
                time.sleep(0.1)
        except OSError as error:
            if playback_manifest(self._config) and "state_dir" not in self._config.model_fields_set:
                raise InputError(
                    f"{self._config.state_dir}: {error.strerror}. Playback needs a folder for its "
                    "state: add `state_dir: state` to the config."
                ) from error
            return  # saving will fail too, and say so
        raise InputError(
            f"{store.folder}: another agent is using it. Stop that one, or give each its own "
            "state_dir."
        )

    def _load(self) -> None:
        store = self._store
        try:
            record = store.read(RECORD, Record) or Record()
        except Unreadable:
            record = Record(has_baseline=True)
            log.warning("%s: the alarm state was damaged, so it is judged anew.", store.folder)
            self._try_archive(RECORD)
        if self._config.baseline == "model":
            return self._start(record, None)
        try:
            baseline = store.read(BASELINE, Baseline)
        except Unreadable:
            baseline, record.was_lost = None, True
            self._try_archive(BASELINE)
        record.was_lost |= record.has_baseline and baseline is None
        if baseline and not baseline.fits(self.machine):
            baseline, record.set_aside = None, self._try_archive(BASELINE)
            log.warning("The signals, rates or window changed, so a new baseline is learned.")
        if record.was_lost:
            log.warning("%s: %s", store.folder, LOST)
        return self._start(record, baseline)

    def _try_archive(self, name: str) -> str | None:
        with suppress(OSError):
            return self._store.archive(name)
        return None

    def _start(self, record: Record, baseline: Baseline | None) -> None:
        is_local = self._model is None or self._config.baseline == "local"
        self._record = record
        self._monitor = Monitor(
            self.machine,
            self._model,
            baseline if is_local or self._model is None else self._model.baseline,
            learns=is_local,
            alarm=record.alarm,
            speed=self._config.speed,
            is_history=self._is_history,
        )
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
        monitor = self._monitor
        alarm = monitor.alarm.state
        return alarm.level, alarm.fault, monitor.learned_share == 1, len(monitor.baseline.bands)

    def _save(self) -> None:
        monitor, record = self._monitor, self._record
        self._unsaved_s = 0
        try:
            # The alarm goes first: a crash between the two must not keep a baseline without it.
            self._write_if_changed(RECORD, record)
            if self._config.baseline == "local":
                record.has_baseline = bool(monitor.baseline.bands)
                if record.has_baseline:
                    self._write_if_changed(BASELINE, monitor.baseline)
                    self._compare_with_old_bearing()
                self._write_if_changed(RECORD, record)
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
        record = self._record
        if record.replaced and record.louder_db is None and self._monitor.learned_share == 1:
            with suppress(Unreadable):
                old = self._store.read(record.replaced, Baseline)
                if old and old.fits(self.machine):
                    record.louder_db = self._monitor.baseline.louder_than_db(old)

    def _problem(self) -> str:
        return self._trouble or (LOST if self._record.was_lost else "")

    def _with_notices(self, health: Health) -> Health:
        notices = [health.reason, self._problem()]
        louder_db = self._record.louder_db or 0
        if louder_db >= LOUDER_DB and health.baseline_provisional:
            notices.append(
                f"the new bearing is {louder_db:.0f} dB louder than the old one was when healthy: "
                "check its fit and grease"
            )
        status = health.device_status
        if self._problem() and status is DeviceStatus.NORMAL:
            status = DeviceStatus.MAINTENANCE_REQUIRED
        return replace(health, reason="; ".join(filter(None, notices)), device_status=status)
