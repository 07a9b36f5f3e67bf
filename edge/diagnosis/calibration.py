"""A changed `volts_per_unit` either corrects the number, or goes with a new gain in the hardware.

The first scales the samples, and the second leaves them as they were. The running machine tells.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.detectors.view import View
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.stored import Stored


class Calibration(Stored):
    """Each mapping is by signal."""

    volts_per_unit: dict[str, float] = Field(default_factory=dict)
    steps_db: dict[str, float] = Field(default_factory=dict)  # what the samples may have moved by
    # How the machine last ran, so that damage is not taken for such a step:
    rises_db: dict[str, float] = Field(default_factory=dict)
    had_shaft_peak: bool = False

    def configure(self, volts_per_unit: Mapping[str, float]) -> None:
        for name, new in volts_per_unit.items():
            if (old := self.volts_per_unit.get(name, new)) != new:
                self.steps_db[name] = self.steps_db.get(name, 0) + 20 * math.log10(old / new)
        self.volts_per_unit |= volts_per_unit

    def note(self, view: View) -> None:
        """`view` has every signal."""
        if view.knows("total"):
            rises_db = view.rise_db("total")[:, 0].round(1).tolist()
            self.rises_db = dict(zip(view.vibrations, rises_db, strict=True))
            self.had_shaft_peak = all(each.is_shaft_measured for each in view.recent)

    def likely_gains_db(self, measured: Measurement, baseline: Baseline) -> dict[str, float]:
        """The steps that bring the baseline nearer to this window."""
        point = measured.point or baseline.bands[0].point
        usual_db = {
            each.spec.name: [band.load_db or 0 for band in baseline.bands]
            for each in measured.signals_of("current")
        }
        if vibrations := measured.signals_of("vibration"):
            totals_db = baseline.reference(replace(point, load_db=None)).levels_db["total"][:, 0]
            for each, total_db in zip(vibrations, totals_db, strict=True):
                usual_db[each.spec.name] = [total_db + self.rises_db.get(each.spec.name, 0)]
        gains_db = {}
        for each in measured.signals:
            step_db = self.steps_db.get(each.spec.name, 0)
            rises_db = [each.level_db - level_db for level_db in usual_db[each.spec.name]]
            if min(abs(rise_db - step_db) for rise_db in rises_db) < min(map(abs, rises_db)):
                gains_db[each.spec.name] = step_db
        return gains_db
