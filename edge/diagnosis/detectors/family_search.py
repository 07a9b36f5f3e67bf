"""Picking harmonic families out of a set of spectra."""

from dataclasses import dataclass

import numpy as np

from edge.diagnosis.detectors.line_sources import LineSources, Mask
from edge.diagnosis.measurement import Measurement
from edge.features.families import (
    FAMILY_ORDERS,
    HARMONICS,
    WEIGHTS,
    family_db,
    family_peaks,
)
from edge.features.orders import ORDERS, place_of
from edge.machine.component import ONLY_BEARING, Component
from edge.window import FloatArray

RIVAL_SHARE = 0.5  # a family that is weaker than this beside another names nothing
CAGE_SHARE = 0.5  # any damaged part shakes the cage


@dataclass(frozen=True)
class HarmonicFamily:
    row: tuple[int, ...]  # of the spectra; the signal's comes first
    place: int
    level_db: float  # over the baseline

    @property
    def order(self) -> float:
        return float(FAMILY_ORDERS[self.place])

    @property
    def signal(self) -> int:
        return self.row[0]


class FamilySearch:
    """Both sets of spectra are in dB over the floor."""

    def __init__(
        self, levels_db: FloatArray, usual_db: FloatArray | float, sources: LineSources
    ) -> None:
        self._levels_db, self._sources = levels_db, sources
        new_db = np.maximum(levels_db - usual_db, 0)
        peaks_db = family_db(new_db) * family_peaks(levels_db)
        peaks_db[..., : np.searchsorted(FAMILY_ORDERS, sources.ratio)] *= CAGE_SHARE
        at = np.nonzero(peaks_db)
        self._bearings_db, self._unclear_db = np.zeros((2, *peaks_db.shape), dtype=np.float32)
        self._bearings_db[at], self._unclear_db[at] = peaks_db[at] * sources.sort(new_db, at)

    def strongest(self, within: Mask | None = None, *, unclear: bool = False) -> HarmonicFamily:
        """Of those that only a bearing explains, or else of those that may be a bearing's."""
        peaks_db = self._unclear_db if unclear else self._bearings_db
        if within is None:
            *row, place = map(int, np.unravel_index(peaks_db.argmax(), peaks_db.shape))
        else:
            places = np.append(np.flatnonzero(within), 0)  # nothing is ever sought at the first
            chosen_db = peaks_db[..., places]
            *row, column = map(int, np.unravel_index(chosen_db.argmax(), chosen_db.shape))
            place = int(places[column])
        return HarmonicFamily(tuple(row), place, float(peaks_db[*row, place]))

    def parts(self, least_db: float) -> dict[str, HarmonicFamily]:
        """Each part's family, if it is one in its own right; the strongest first."""
        strongest_db = float(max(self._bearings_db.max(), self._unclear_db.max()))
        least_db = max(least_db, RIVAL_SHARE * strongest_db)
        found = [(fault, self.strongest(mask)) for fault, mask in self._sources.parts.items()]
        return {
            fault: family
            for fault, family in sorted(found, key=lambda each: -each[1].level_db)
            if family.level_db > least_db and self.parent_of(family) is family
        }

    def parent_of(self, family: HarmonicFamily) -> HarmonicFamily:
        """The family whose sideband or harmonic this is, or else itself."""
        # In one sensor a sideband may outgrow its line, so all have their say.
        in_band_db = np.moveaxis(self._levels_db, 0, -2)[family.row[1:]]
        order, heights_db = family.order, family_db(in_band_db).sum(axis=0)
        relatives = np.append(order + self._sources.ratio * np.array([-2, -1, 1, 2]), order / 2)
        is_relative = (np.abs(FAMILY_ORDERS / relatives[:, None].clip(1e-9) - 1) < 0.01).any(axis=0)
        new_db = self._bearings_db[family.row] + self._unclear_db[family.row]
        rivals_db = heights_db * (is_relative & (new_db >= RIVAL_SHARE * family.level_db))
        place = int(rivals_db.argmax())
        if order < self._sources.ratio or rivals_db[place] <= heights_db[family.place]:
            return family
        return HarmonicFamily(family.row, place, float(new_db[place]))

    def sidebands_db(self, family: HarmonicFamily, spacing: float = 1) -> float:
        """The lines that lie so many of its shaft's orders to each side of its harmonics."""
        sides = spacing * self._sources.ratio * np.array([[-1], [1]])
        centres = place_of(np.abs(family.order * HARMONICS + sides))
        places = (centres[..., None] + np.arange(-2, 3)).clip(0, len(ORDERS) - 1)
        return float((self._levels_db[family.row][places].max(axis=-1) @ WEIGHTS).sum() / 2)

    def contrast_db(self, family: HarmonicFamily) -> float:
        """Over its sidebands."""
        share = CAGE_SHARE if family.order < self._sources.ratio else 1
        return share * (self.sidebands_db(family, 0) - self.sidebands_db(family))


def describe(
    family: HarmonicFamily, fault: str | None, latest: Measurement, bearing: Component
) -> str:
    whose = f" of {bearing.name}" if fault and bearing.name != ONLY_BEARING else ""
    what = f"{fault.replace('_', '-')} lines{whose}" if fault else "lines"
    return (
        f"{what} at {family.order * latest.shaft_hz:.1f} Hz (order {family.order:.2f}) "
        f"in {latest.signals[family.signal].spec.name}"
    )
