"""A window as another sensor, mounting or speed might have given it."""

from dataclasses import replace

import numpy as np
from scipy import fft

from edge.window import FloatArray, Trace, Window
from trainer.config import Augmentation

COLOUR_POINTS = 9
ADC_CODES = 4096
HEADROOM = (2, 100)  # the ADC's span over the signal's peak-to-peak


def augment(window: Window, limits: Augmentation, random: np.random.Generator) -> Window:
    assert window.rpm is not None
    speed = 1 + random.uniform(-1, 1) * limits.speed_percent / 100
    traces = {
        name: Trace(_alter(trace.samples, limits, random), trace.rate_hz * speed)
        for name, trace in window.traces.items()
    }
    return replace(window, traces=traces, rpm=window.rpm * speed)


def _alter(samples: FloatArray, limits: Augmentation, random: np.random.Generator) -> FloatArray:
    terms = fft.dct(samples - samples.mean())
    points_db = random.uniform(-1, 1, COLOUR_POINTS) * limits.colour_db
    points_db += random.uniform(-1, 1) * limits.gain_db
    gains_db = np.interp(np.linspace(0, 1, len(terms)), np.linspace(0, 1, COLOUR_POINTS), points_db)
    altered: FloatArray = fft.idct(terms * 10 ** (gains_db / 20))
    noise = altered.std() * random.uniform() * limits.noise_percent / 100
    altered += noise * random.standard_normal(len(altered))
    if limits.quantise:
        step = np.ptp(altered) * np.exp(random.uniform(*np.log(HEADROOM))) / ADC_CODES
        altered = np.rint(altered / step) * step
    return altered
