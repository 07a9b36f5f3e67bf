"""The Monitor as the agent runs it: with its model, its speed and its state on disk."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from edge.batch import is_history
from edge.config import AgentConfig
from edge.diagnosis.alarm import AlarmState
from edge.diagnosis.baseline import Baseline
from edge.diagnosis.findings import fault_codes
from edge.diagnosis.monitor import Monitor
from edge.errors import InputError
from edge.machine import Machine
from edge.model.model_file import Model, load_model
from edge.publish.health import Health
from edge.recordings.manifest import read_manifest
from edge.settings import load_settings
from edge.snapshots.judged_window import JudgedWindow
from edge.sources.source import Source
from edge.sources.speed import TopicSpeed
from edge.state.stored_monitor import StoredMonitor
from edge.window import DeviceStatus, Window

LOUDER_DB = 3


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
    if config.speed is None and config.playback_manifest is None:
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


class AgentMonitor:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self.machine, self._model = load_machine_and_model(config)
        manifest = config.playback_manifest
        self._is_history = manifest is not None and is_history(read_manifest(manifest))
        # A recording knows its own speed, so a fixed one only fills in, as `diagnose --rpm` does.
        self._fallback_rpm = config.speed.rpm if config.speed and manifest else None

        self.subscriptions: dict[str, Callable[[bytes, bool], bool]] = {}
        self._topic = None
        if config.speed and config.speed.topic:
            self._topic = TopicSpeed(config.speed)
            self.subscriptions[config.speed.topic] = self._topic.receive

        self._keeper = StoredMonitor(config, self.machine, self._start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._keeper.close()

    def assess(self, window: Window) -> Health:
        if self._topic:
            window = replace(
                window, rpm=self._topic.take(window.duration_s / self._config.source.pace)
            )
        elif window.rpm is None:
            window = replace(window, rpm=self._fallback_rpm)
        return self._with_notices(self._keeper.assess(window))

    def reload_model(self) -> None:
        machine, model = load_machine_and_model(self._config)
        if not Baseline.empty(self.machine).fits(machine):
            raise InputError(
                f"{self._config.machine or self._config.model}: its signals, rates or window "
                "differ from those being measured. Restart the agent to use it."
            )
        self.machine = self._keeper.monitor.machine = machine
        self._model = self._keeper.monitor.model = model
        if model and self._config.baseline == "model":
            self._keeper.monitor.baseline = model.baseline

    def info(self) -> dict[str, object]:
        model, monitor, record = self._model, self._keeper.monitor, self._keeper.record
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
                "problem": self._keeper.problem or None,
            },
            "fault_codes": fault_codes(model),
        }

    def _start(self, stored: Baseline | None, alarm: AlarmState) -> Monitor:
        model = self._model if self._config.baseline == "model" else None
        return Monitor(
            self.machine,
            self._model,
            model.baseline if model else stored,
            learns=model is None,
            alarm=alarm,
            speed=None if self._fallback_rpm else self._config.speed,
            is_history=self._is_history,
        )

    def _with_notices(self, health: Health) -> Health:
        notices = [health.reason, self._keeper.problem]
        louder_db = self._keeper.record.louder_db or 0
        if louder_db >= LOUDER_DB and health.baseline_provisional:
            notices.append(
                f"the new bearing is {louder_db:.0f} dB louder than the old one was when healthy: "
                "check its fit and grease"
            )
        status = health.device_status
        if self._keeper.problem and status is DeviceStatus.NORMAL:
            status = DeviceStatus.MAINTENANCE_REQUIRED
        return replace(health, reason="; ".join(filter(None, notices)), device_status=status)


def observe(window: Window, monitor: AgentMonitor, source: Source) -> tuple[Health, JudgedWindow]:
    started_s = time.monotonic()
    health = monitor.assess(window)
    analysis_s = time.monotonic() - started_s
    window = replace(window, rpm=health.rpm)
    return health, JudgedWindow(window, health.state, health.reason, analysis_s, source.info())
