"""Telling a sensor's own noise from a running machine, with no baseline to go by."""

import numpy as np

from edge.features.frequencies import is_flowing
from edge.features.levels import is_plain_noise
from edge.features.signal import Signal
from edge.machine import SignalSpec
from edge.window import Trace

FEW_CODES = 4  # of the converter, in RMS
LEAST_CODES = 0.75  # under this, only the last bit toggles
# The RMS that a cheap sensor may give at rest. An uncalibrated one is known only by its codes.
NOISE = {"g": 0.02, "m/s2": 0.2, "A": 0.05, "raw": 0}


def is_idle(spec: SignalSpec, trace: Trace, signal: Signal) -> bool:
    ordered = np.sort(trace.samples[:512])
    steps = ordered[1:] - ordered[:-1]
    codes = signal.rms / steps.min(where=steps > 0, initial=np.inf)
    is_faint = codes < FEW_CODES or signal.rms < NOISE[spec.unit]
    if spec.kind == "current":
        return is_faint or not is_flowing(signal)
    return is_faint and (codes < LEAST_CODES or is_plain_noise(signal))
