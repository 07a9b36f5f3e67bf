"""What a measurement is compared with."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edge.diagnosis.measure.indicators import Indicators, Spectra
from edge.window import FloatArray

REFINING_DB = 3.0  # twice the power: the most that learning may add, by creep or by scatter

# Who vouches for it: nobody, a manifest's labels, or a person who has inspected the machine.
Origin = Literal["learned", "labelled", "accepted"]


@dataclass(frozen=True)
class Reference:
    """What a healthy measurement would be at one operating point, and how sure that is."""

    levels_db: Indicators
    variances: Indicators
    spectra: Spectra
    windows: int
    is_shaft_measured: bool
    origin: Origin
    is_own: bool = True  # it was learned at this point, and is not scaled from others
    is_far: bool = False  # it cannot vouch for health
    slack: float = 1  # by which margins widen, as scaling errs

    def spread_db(self, name: str) -> FloatArray:
        """An indicator's scatter, as far as that may widen a margin."""
        return np.minimum(np.sqrt(self.variances[name]), REFINING_DB)
