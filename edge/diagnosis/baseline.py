"""What the healthy machine looks like at each speed."""

from collections.abc import Iterable

import numpy as np
from pydantic import BaseModel

from edge.diagnosis.evidence import measure
from edge.features.signal import condition_window
from edge.machine import Machine
from edge.window import Window


class Baseline(BaseModel):
    by_rpm: dict[int, dict[str, float]] = {}


def learn_baseline(machine: Machine, recordings: Iterable[Iterable[Window]]) -> Baseline:
    found: dict[int, list[dict[str, float]]] = {}
    for windows in recordings:
        for window in windows:
            if window.rpm:
                indicators = measure(condition_window(window, machine), window.rpm, machine)
                found.setdefault(round(window.rpm), []).append(indicators)
    return Baseline(
        by_rpm={
            rpm: {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
            for rpm, rows in found.items()
        }
    )
