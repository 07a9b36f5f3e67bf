"""Windows of a simulated motor, and short ways to feed them to a monitor."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np

from edge.batch import learn_baseline
from edge.diagnosis.detectors.findings import doubts_in, signs_in
from edge.machine import Machine
from edge.messages.flatten import health_of
from edge.messages.health import Health
from edge.model.model_file import Model
from edge.window import Trace
from trainer.simulator import Defect, Operation, Rig, simulate

VIBRATION = {"name": "x", "kind": "vibration", "unit": "g", "sample_rate_hz": 8000}
CURRENT = {"name": "i", "kind": "current", "unit": "A", "sample_rate_hz": 3000}
HEALTHY = Rig()
ROUGH = Rig(roughness=1)
OUTER = Rig(defects=(Defect("outer_race", 3),))
TAKES = 7  # different windows of each condition; more are repeats
DAY_S = 86_400


def machine(*signals, **fields):
    fields = {"name": "motor", "bearing": {"model": "6205"}} | fields
    return Machine(signals=signals or [VIBRATION], **fields)


MACHINE = machine()
WITH_CURRENT = machine(VIBRATION, CURRENT)


@cache
def _take(machine, rig, operation, seed):
    window = simulate(machine, rig, operation, seed=seed)
    return replace(window, rpm=window.rpm or 3550)  # as a config with a fixed speed would say


def windows(count, rig=HEALTHY, machine=MACHINE, first=0, **operation):
    return [_take(machine, rig, Operation(**operation), first + n % TAKES) for n in range(count)]


@cache
def model(machine=MACHINE):
    return Model(machine, learn_baseline(machine, [windows(TAKES, machine=machine, first=50)]))


def changed(window, change, name="x"):
    trace = window.traces[name]
    times_s = np.arange(len(trace.samples)) / trace.rate_hz
    traces = window.traces | {name: Trace(change(trace.samples, times_s), trace.rate_hz)}
    return replace(window, traces=traces)


def louder(window, gain_db):
    return changed(window, lambda samples, _: samples * 10 ** (gain_db / 20))


def spaced(windows, every_s, from_s=0):
    return [
        replace(window, start_ms=round(1000 * (from_s + n * every_s)))
        for n, window in enumerate(windows)
    ]


def assess(monitor, window):
    """As it would be published. The agent's own monitor gives that already."""
    found = monitor.assess(window)
    if isinstance(found, Health):
        return found
    return health_of(found, monitor.machine, getattr(monitor.classifier, "classes", ()))


def feed(monitor, windows):
    return [assess(monitor, window) for window in windows]


def signs(assessment):
    """Those that count or name a fault, by kind."""
    return {each.kind: each for each in signs_in(assessment.findings) if each.counts or each.fault}


def causes(assessment):
    return {each.cause for each in doubts_in(assessment.findings)}


def phases(healths):
    return [label for label, _ in itertools.groupby(health.state for health in healths)]


def noisier(window, gain_db):
    """As wear makes it: the low tones stay as they were."""

    def lift(samples, times_s):
        hz = np.fft.rfftfreq(len(samples), times_s[1])
        return np.fft.irfft(np.fft.rfft(samples) * np.where(hz > 450, 10 ** (gain_db / 20), 1))

    return changed(window, lift)
