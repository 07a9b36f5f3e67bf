"""Recent readings against the baseline: what has risen, and by what share of its margin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.diagnosis.baseline import Reference
from edge.diagnosis.indicators import (
    BAND_POWERS,
    BROADBAND,
    IMBALANCE,
    IMPACTS,
    MISALIGNMENT,
    Indicators,
)
from edge.diagnosis.lines import HarmonicFamily, find_combs
from edge.machine import Machine
from edge.window import FloatArray

MOST_SPREAD_DB = 3.0  # the most that a baseline's own scatter adds to a margin
MOST_EXCUSE_DB = 6.0
STEADY_DB = 6.0
MUFFLED_DB = 6.0
KNOCK_SHARE = 0.79  # too little to warn, even with support, and enough to hold a warning


@dataclass(frozen=True)
class Margins:
    """How far over the baseline each kind of evidence must stand, in dB."""

    rise_db: float = 6.0  # twice the amplitude
    impacts_db: float = 3.0  # twice the kurtosis
    firm_lines_db: float = 4.5
    weak_lines_db: float = 1.0  # these count only when they persist
    unlearned_lines_db: float = 18.0  # over the floor, with no baseline to compare
    naming_db: float = 10.0  # a comb's excess and contrast together
    shaft_db: float = 10.0

    def widened(self, reference: Reference, windows: int) -> "Margins":
        """For a young baseline, a duty that it has not learned, and few windows on each side."""
        chance_db = 2 / windows**0.5 + 1 / reference.windows**0.5
        away = 0 if reference.decades_away is None else 0.2 + reference.decades_away
        firm_db = self.firm_lines_db + chance_db + 5 * away
        return replace(
            self,
            rise_db=self.rise_db + 2 * reference.youth + 10 * away,
            impacts_db=self.impacts_db + 3 * away,
            firm_lines_db=firm_db,
            weak_lines_db=firm_db
            - (1 - reference.youth) * (self.firm_lines_db - self.weak_lines_db),
        )


DEFAULT_MARGINS = Margins()


@dataclass(frozen=True)
class Rise:
    db: float
    share: float  # of its margin: from 1 up, it is evidence


@dataclass(frozen=True)
class Evidence:
    margins: Margins
    shaft_hz: float
    spectra: FloatArray  # the mean of the readings' order spectra
    combs: list[HarmonicFamily]
    has_baseline: bool = False
    is_duty_learned: bool = False
    is_steady: bool = True  # the latest reading is like those before it
    is_muffled: bool = False  # a signal is well under its baseline, as from a loose sensor
    broadband: Rise | None = None  # these four need a baseline and a vibration signal
    impacts: Rise | None = None
    imbalance: Rise | None = None
    misalignment: Rise | None = None


def weigh(
    readings: Sequence[Indicators], reference: Reference | None, machine: Machine, margins: Margins
) -> Evidence:
    latest = readings[-1]
    spectra = sum((reading.orders for reading in readings[:-1]), latest.orders) / len(readings)
    usual = reference.orders if reference else np.ones_like(spectra)
    combs = find_combs(spectra, usual, latest, machine)
    if reference is None:
        lines_db = margins.unlearned_lines_db
        margins = replace(margins, firm_lines_db=lines_db, weak_lines_db=lines_db)
        return Evidence(margins, latest.shaft_hz, spectra, combs)

    margins = margins.widened(reference, len(readings))
    is_learned = reference.decades_away is None
    evidence = Evidence(margins, latest.shaft_hz, spectra, combs, True, is_learned)
    if not len(latest.levels_db):
        return evidence
    # The median lets a knock or two go by; for impacts, which it swells most, the lower one.
    ordered = np.sort([reading.levels_db for reading in readings], axis=0)
    lower, upper = ordered[(len(readings) - 1) // 2], ordered[len(readings) // 2]
    levels_db = (lower + upper) / 2
    levels_db[:, IMPACTS] = lower[:, IMPACTS]
    over_db = levels_db - reference.levels_db
    beyond_db = over_db - np.minimum(reference.spreads_db, MOST_SPREAD_DB)

    def rise(columns: slice | int, margin_db: float, *, is_local: bool = False) -> Rise:
        # Noise carries to every sensor, so one sensor alone must rise twice as far.
        beyond = beyond_db[:, columns]
        counted_db = max(beyond.mean(axis=0).max(), beyond.max() / (1 if is_local else 2))
        return Rise(float(over_db[:, columns].max()), float(counted_db / margin_db))

    # In a window shorter than the baseline's, tones spread into the floor, but keep their power.
    broadband = BROADBAND if latest.duration_s > 0.9 * machine.window_s else BAND_POWERS
    # What lifts the whole spectrum lifts the shaft's lines with it, and is no shaft fault.
    common_db = over_db[:, broadband].mean(axis=0).min()
    shaft_margin_db = max(margins.shaft_db, margins.shaft_db / 2 + common_db)
    imbalance = rise(IMBALANCE, shaft_margin_db)
    # An unbalanced rotor loads a good bearing and rattles its frame.
    excuse_db = min(imbalance.db / 3, MOST_EXCUSE_DB) if imbalance.share >= 1 else 0
    impacts = rise(IMPACTS, margins.impacts_db + excuse_db, is_local=True)
    if len(readings) == 1:  # which cannot tell impacts that go on from one knock
        impacts = replace(impacts, share=min(impacts.share, KNOCK_SHARE))
    return replace(
        evidence,
        is_steady=bool(np.abs(latest.levels_db - levels_db)[:, broadband].max() < STEADY_DB),
        is_muffled=is_learned and bool(over_db[:, broadband].mean(axis=1).min() < -MUFFLED_DB),
        broadband=rise(broadband, margins.rise_db + excuse_db),
        impacts=impacts,
        imbalance=imbalance,
        misalignment=rise(MISALIGNMENT, shaft_margin_db),
    )
