"""The stator current of the last minute: far longer than the windows that are judged together."""

from dataclasses import replace

import numpy as np

from edge.diagnosis.measure.indicators import ROTOR_BARS
from edge.diagnosis.measure.measurement import Measurement
from edge.features.rotor_sidebands import find_sidebands
from edge.features.stator import Stator

KEPT_S = 64  # two stretches of 16 cycles at 0.5 % slip and 50 Hz


class StatorHistory:
    def __init__(self) -> None:
        self._kept: list[Stator] = []

    def clear(self) -> None:
        self._kept = []

    def add(self, latest: Measurement) -> Measurement:
        """Gives it back with what came before it, and the sidebands that all of that shows."""
        if not latest.stator:
            return latest
        new = latest.stator[-1]
        # A repeated window would turn its noise into lines.
        others = [each for each in self._kept if each.amplitudes[0] != new.amplitudes[0]]
        self._kept = [*others, new][-max(round(KEPT_S / latest.duration_s), 2) :]
        found = find_sidebands(self._kept)
        level = {ROTOR_BARS: np.array([[found.level_db]])} if found else {}
        return replace(
            latest, stator=tuple(self._kept), sidebands=found, indicators=latest.indicators | level
        )
