"""A window with what the agent made of it: what `record`, `check` and kept windows work on."""

import time
from dataclasses import dataclass, replace
from typing import Any

from edge.diagnosis.health import Health, State
from edge.service.agent_monitor import LiveMonitor
from edge.sources.source import Source
from edge.window import Window

STEADY_STATES = (State.HEALTHY, State.WARNING, State.ALARM, State.LEARNING)


@dataclass(frozen=True)
class Observation:
    window: Window  # its rpm is the one that it was judged at
    state: State
    reason: str
    analysis_s: float
    source_info: dict[str, Any]

    @property
    def can_be_trained_on(self) -> bool:
        """A sound measurement of a motor that runs at a steady, known speed."""
        return self.state in STEADY_STATES and bool(self.window.rpm and self.window.traces)


def observe(window: Window, monitor: LiveMonitor, source: Source) -> tuple[Health, Observation]:
    started_s = time.monotonic()
    health = monitor.assess(window)
    analysis_s = time.monotonic() - started_s
    window = replace(window, rpm=health.rpm)
    return health, Observation(window, health.state, health.reason, analysis_s, source.info())
