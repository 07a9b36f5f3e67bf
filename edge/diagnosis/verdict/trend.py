"""The slope of the health index over the last days of running."""

import numpy as np
from pydantic import Field

from edge.diagnosis.baseline.band import DAY_S
from edge.diagnosis.stored import Stored

STEP_S = 3600
MOST_STEPS = 72  # three days, so that a shift's or a day's swing evens out
LEAST_STEPS = 3


class TrendStep(Stored):
    start_s: float
    index: float  # the mean health index
    windows: int = 1


class IndexTrend(Stored):
    running_s: float = 0
    steps: list[TrendStep] = Field(default_factory=list)

    def note(self, index: float, elapsed_s: float) -> None:
        self.running_s += elapsed_s
        if self.steps and self.running_s - self.steps[-1].start_s < STEP_S:
            step = self.steps[-1]
            step.windows += 1
            step.index += (index - step.index) / step.windows
        else:
            step = TrendStep(start_s=self.running_s, index=index)
            self.steps = [*self.steps[1 - MOST_STEPS :], step]

    def per_day(self) -> float | None:
        if len(self.steps) < LEAST_STEPS:
            return None
        days = np.array([step.start_s for step in self.steps]) / DAY_S
        days -= days.mean()
        return float(days @ [step.index for step in self.steps] / (days @ days))
