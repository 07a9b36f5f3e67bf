"""A window with what the agent made of it: what `record`, `check` and kept windows work on."""

from dataclasses import dataclass
from typing import Any

from edge.diagnosis.states import State
from edge.window import Window

STEADY_STATES = (State.HEALTHY, State.WARNING, State.ALARM, State.LEARNING, State.UNSURE)


@dataclass(frozen=True)
class JudgedWindow:
    window: Window  # its rpm is the one that it was judged at
    state: State
    reason: str
    analysis_s: float
    source_info: dict[str, Any]

    @property
    def can_be_trained_on(self) -> bool:
        """A sound measurement of a motor that runs at a steady, known speed."""
        return self.state in STEADY_STATES and bool(self.window.rpm and self.window.traces)
