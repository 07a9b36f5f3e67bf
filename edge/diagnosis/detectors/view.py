"""What a detector sees: the recent measurements and the baseline, on one component's signals."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from edge.diagnosis.baseline.reference import MARGIN_DB, REFINING_DB, Reference
from edge.diagnosis.detectors.findings import Cause, Kind, Sign
from edge.diagnosis.measure.indicators import ENVELOPES, UNBALANCE, Indicators
from edge.diagnosis.measure.measurement import Measurement
from edge.features.arrays import as_index
from edge.machine.component import Component
from edge.window import FloatArray

UNEVEN_DB = -45.0  # the sidebands of a cracked bar, against the supply's peak
UNBALANCED_DB = -20.0  # 10 %: more than a good supply and like clamps give


class View:
    """`recent` has the newest last. Its arrays have a row for each of `signals` or `vibrations`."""

    def __init__(
        self, component: Component, recent: Sequence[Measurement], reference: Reference | None
    ) -> None:
        self.component, self.recent, self.reference = component, tuple(recent), reference
        self.latest = latest = recent[-1]
        self.signals = latest.rows_of(component)
        self.vibrations = latest.rows_of(component, "vibration")
        self.in_the_current = _in_the_current(recent, reference)
        if self.in_the_current and self.vibrations:
            self.signals = {name: self.signals[name] for name in self.vibrations}
        self._signal_rows = as_index(list(self.signals.values()))
        self._vibration_rows = as_index(list(self.vibrations.values()))
        self._rises_db: Indicators = {}

    @property
    def usual(self) -> Reference:
        assert self.reference
        return self.reference

    def of_spans(self) -> "View | None":
        """The same on joined windows, if there are any."""
        usual = self.reference.of_spans() if self.reference else None
        return View(self.component, self.latest.spans, usual) if self.latest.spans else None

    def knows(self, name: str) -> bool:
        """Whether the baseline has this indicator of vibration."""
        return bool(self.reference and self.vibrations and name in self.reference.levels_db)

    def own(self, levels: FloatArray) -> FloatArray:
        """Its own rows of an indicator."""
        return levels[self._vibration_rows]

    def own_spectra(self, spectra: FloatArray) -> FloatArray:
        """Its own rows of spectra, which currents have too."""
        return spectra[self._signal_rows]

    @cached_property
    def envelopes(self) -> FloatArray:
        """The mean of the recent envelope spectra, by signal, each of ENVELOPES and order."""
        sums = np.array([self.latest.spectra[name] for name in ENVELOPES])
        for each in self.recent[:-1]:
            for total, name in zip(sums, ENVELOPES, strict=True):
                total += each.spectra[name]
        return np.divide(self.own_spectra(sums.swapaxes(0, 1)), len(self.recent), order="C")

    def median_db(self, name: str) -> FloatArray:
        """The lower median, which lets a knock or two go by."""
        return self.own(_median_db(self.recent, name))

    def rise_db(self, name: str) -> FloatArray:
        if name not in self._rises_db:
            self._rises_db[name] = self.median_db(name) - self.own(self.usual.levels_db[name])
        return self._rises_db[name]

    def spread_db(self, name: str) -> FloatArray:
        """An indicator's scatter in the baseline, as far as that may widen a margin."""
        return np.minimum(np.sqrt(self.own(self.usual.variances[name])), REFINING_DB)

    @cached_property
    def common_db(self) -> FloatArray:
        """What all of a signal has risen by, as with more gain. Wear does not lift low tones."""
        low_db = self.rise_db("low_power" if self.knows("low_power") else "shaft_1x")
        floor_db = self.rise_db("floor").min(axis=1, keepdims=True)
        return np.asarray(np.maximum(np.minimum(floor_db, low_db), 0))

    def sign(self, kind: Kind, level_db: float, share: float, **more: Any) -> Sign:
        return Sign(self.component, kind, float(level_db), float(share), **more)


def on_all_sensors(values: FloatArray) -> float:
    """Noise carries to every sensor, so one sensor alone must rise twice as far."""
    columns = values.T.tolist()
    return float(max(max(sum(each) / len(each), max(each) / 2) for each in columns))


def _in_the_current(recent: Sequence[Measurement], usual: Reference | None) -> Cause | None:
    """An electrical fault that fills the current with peaks of its own.

    A short does so from its first window, before the unbalance has held long enough to count.
    """
    if (sidebands := recent[-1].sidebands) and sidebands.level_db > UNEVEN_DB:
        return Cause.ROTOR
    if not (usual and UNBALANCE in usual.levels_db):
        return None
    limit_db = max(usual.levels_db[UNBALANCE].item() + MARGIN_DB, UNBALANCED_DB)
    is_unbalanced = any(each.indicators.get(UNBALANCE, limit_db) > limit_db for each in recent)
    return Cause.WINDING if is_unbalanced else None


@lru_cache(maxsize=32)  # several detectors and components ask for the same
def _median_db(recent: tuple[Measurement, ...], name: str) -> FloatArray:
    values = np.array([each.indicators[name] for each in recent if name in each.indicators])
    values.sort(axis=0)
    return np.asarray(values[(len(values) - 1) // 2])
