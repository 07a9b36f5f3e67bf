"""The Monitor as the agent runs it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

from edge.config import AgentConfig
from edge.diagnosis.health import Health
from edge.diagnosis.model_file import Model, load_model
from edge.diagnosis.monitor import Monitor, fault_codes
from edge.machine import Machine
from edge.settings import load_settings
from edge.window import Window


def load_machine_and_model(config: AgentConfig) -> tuple[Machine, Model | None]:
    model = load_model(config.model) if config.model else None
    if config.machine is None:
        assert model is not None
        return model.machine, model
    machine = load_settings(config.machine, Machine)
    if model:
        model.check_fits(machine)
    return machine, model


class LiveMonitor:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self.machine, model = load_machine_and_model(config)
        baseline = model.baseline if model and config.baseline == "model" else None
        self._monitor = Monitor(self.machine, model, baseline)
        self.subscriptions: dict[str, Callable[[bytes, bool], bool]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def assess(self, window: Window) -> Health:
        speed = self._config.speed
        return self._monitor.assess(replace(window, rpm=speed.rpm) if speed else window)

    def reload_model(self) -> None:
        _, model = load_machine_and_model(self._config)
        if model:
            model.check_fits(self.machine)
        self._monitor.model = model

    def info(self) -> dict[str, object]:
        model = self._monitor.model
        return {
            "model": model and {"sha256": model.sha256, "classes": list(model.classes)},
            "signals": [signal.model_dump() for signal in self.machine.signals],
            "baseline": {"source": self._config.baseline},
            "fault_codes": fault_codes(model),
        }
