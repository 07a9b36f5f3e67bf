"""The Monitor as the agent runs it: with its model, its speed and its state on disk."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from edge.config import AgentConfig
from edge.diagnosis.assessment import Assessment
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.monitor import Monitor
from edge.diagnosis.states import fault_codes
from edge.diagnosis.verdict.memory import Memory
from edge.errors import InputError
from edge.machine import Machine
from edge.messages.component_health import ComponentHealth
from edge.messages.flatten import components_of, health_of
from edge.messages.health import Health
from edge.model.model_file import Model, load_model
from edge.service.stored_monitor import StoredMonitor
from edge.settings import load_settings
from edge.sources.source import Source
from edge.sources.speed import TopicSpeed, speed_source
from edge.storage.kept.segments import JudgedWindow
from edge.storage.requests import Answer
from edge.window import DeviceStatus, Window

LOUDER_DB = 3


def load_machine_and_model(config: AgentConfig) -> tuple[Machine, Model | None]:
    machine = load_settings(config.machine, Machine) if config.machine else None
    path = config.model_in_use
    model = load_model(path, machine) if path else None
    if machine is None:
        assert model
        machine = model.machine
    if model and model.is_fleet and config.baseline == "model":
        raise InputError(
            f"{config.model}: it is a fleet model, which holds no baseline. "
            "Remove `baseline: model`, so that the agent learns its own."
        )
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
        self.machine, self.model = load_machine_and_model(config)
        self.components: list[ComponentHealth] = []  # as of the latest window
        self._is_history = _is_history(config)
        self._speed = speed_source(config.speed, config.source.pace)
        self.subscriptions: dict[str, Callable[[bytes, bool], bool]] = {}
        if isinstance(self._speed, TopicSpeed):
            self.subscriptions[self._speed.topic] = self._speed.receive
        self.stored = StoredMonitor(
            config.own_dir,
            config.id,
            self.machine,
            self._start,
            keeps_baseline=config.baseline == "local",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stored.close()

    def assess(self, window: Window, maintenance: str = "") -> Health:
        self.assessment = assessment = self._with_notices(self.stored.assess(window, maintenance))
        self.components = components_of(assessment, self.machine, self._classes)
        return health_of(assessment, self.machine, self._classes)

    @property
    def answers(self) -> list[Answer]:
        return self.stored.record.answers

    @property
    def _classes(self) -> tuple[str, ...]:
        return self.model.classes if self.model else ()

    def reload_model(self, config: AgentConfig | None = None) -> None:
        config = config or self._config
        machine, model = load_machine_and_model(config)
        if not machine.layout.fits(self.machine.layout):
            raise InputError(
                f"{config.machine or config.model}: its signals, rates or window "
                "differ from those being measured. Restart the agent to use it."
            )
        self.machine = self.stored.monitor.machine = machine
        self.model = self.stored.monitor.classifier = model
        if model and not self.stored.monitor.learns:
            self.stored.monitor.learner.baseline = model.baseline

    def info(self) -> dict[str, object]:
        model, monitor, record = self.model, self.stored.monitor, self.stored.record
        bands = monitor.baseline.bands
        return {
            "machine": self.machine.name,
            "model": model
            and {
                "sha256": model.sha256,
                "classes": list(model.classes),
                "tested_on_unseen_bearings": model.tested_on_unseen_bearings,
                "fleet": model.is_fleet,
                "trusted_faults": list(model.trusted_faults),
            },
            "signals": [signal.model_dump() for signal in self.machine.signals],
            "baseline": {
                "source": "local" if monitor.learns else "model",
                "speeds_rpm": sorted({round(band.rpm) for band in bands}),
                "provisional": monitor.learns and not (bands and all(b.is_frozen for b in bands)),
                "bearing": record.bearing,
                "louder_than_old_db": record.louder_db,
                "set_aside": record.set_aside,
                "problem": self.stored.problem or None,
            },
            "fault_codes": fault_codes(self._classes),
        }

    def _start(self, stored: Baseline | None, memory: Memory, old: Baseline | None) -> Monitor:
        model = self.model if self._config.baseline == "model" and stored is None else None
        return Monitor(
            self.machine,
            self.model,
            model.baseline if model else stored,
            learns=model is None,
            memory=memory,
            first_day=old,
            speed=self._speed,
            is_history=self._is_history,
        )

    def _with_notices(self, assessment: Assessment) -> Assessment:
        problem = self.stored.problem
        notices = [assessment.reason, "" if problem in assessment.reason else problem]
        louder_db = self.stored.record.louder_db or 0
        if louder_db >= LOUDER_DB and assessment.is_provisional:
            notices.append(
                f"the new bearing is {louder_db:.0f} dB louder than the old one was when healthy: "
                "check its fit and grease"
            )
        status = assessment.device_status
        if problem and status is DeviceStatus.NORMAL:
            status = DeviceStatus.MAINTENANCE_REQUIRED
        return replace(assessment, reason="; ".join(filter(None, notices)), device_status=status)


def _is_history(config: AgentConfig) -> bool:
    if config.playback_manifest is None:
        return False
    # Imported here, so that a live agent holds no file reader.
    from edge.batch import is_history
    from edge.recordings.manifest import read_manifest

    return is_history(read_manifest(config.playback_manifest))


def observe(
    window: Window, monitor: AgentMonitor, source: Source, maintenance: str = ""
) -> tuple[Health, JudgedWindow]:
    started_s = time.monotonic()
    health = monitor.assess(window, maintenance)
    analysis_s = time.monotonic() - started_s
    window = replace(window, rpm=health.rpm)
    return health, JudgedWindow(window, health.state, health.reason, analysis_s, source.info())
