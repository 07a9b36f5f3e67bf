"""Real recordings, altered as a plant would alter them, and ways to run a monitor through them."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import signal

from edge.diagnosis.monitor import Monitor
from edge.messages.flatten import health_of
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows
from edge.window import Trace
from harness.rigs import machine_of, model_of


@cache
def recordings(folder):
    """Each file's windows by its name; where the baseline has a file's start, that comes first."""
    found, machine = {}, machine_of(folder)
    for name in ("baseline.csv", "day-one.csv"):
        for row in read_manifest(folder / name):
            found.setdefault(row.path.stem, []).extend(read_windows(row, machine))
    return found


def life(folder, first=0, last=10**6, step=1):
    """Pairs of snapshot number and window, in the order of time."""
    numbered = sorted((int(name), each) for name, each in recordings(folder).items())
    chosen = [pair for pair in numbered if first <= pair[0] <= last][::step]
    return [(number, window) for number, windows in chosen for window in windows]


def altered(window, change):
    """`change` takes each signal's samples, without their mean, and their times."""
    traces = {}
    for name, trace in window.traces.items():
        times_s = np.arange(len(trace.samples)) / trace.rate_hz
        traces[name] = Trace(change(trace.samples - trace.samples.mean(), times_s), trace.rate_hz)
    return replace(window, traces=traces)


def stated(window, factor):
    return replace(window, rpm=window.rpm * factor)


def gained(window, gain_db):
    return altered(window, lambda samples, _: samples * 10 ** (gain_db / 20))


def loosened(window, corner_hz=1000):
    def low_pass(samples, times_s):
        return signal.lfilter(*signal.butter(2, corner_hz, fs=1 / times_s[1]), samples)

    return altered(window, low_pass)


def wandering(window, share, phase=0.0):
    """The speed swings by this share once in the window."""

    def warp(samples, times_s):
        turn = 2 * np.pi / times_s[-1]
        warped_s = times_s + share / turn * (np.sin(turn * times_s + phase) - np.sin(phase))
        fine = signal.resample_poly(samples, 8, 1)
        return np.interp(warped_s, np.arange(len(fine)) * times_s[1] / 8, fine)

    return altered(window, warp)


def knocked(window, times_rms, ring_s=0.002, at_s=0.3):
    def knock(samples, times_s):
        since_s = times_s - at_s * times_s[-1]
        ring = np.exp(-np.abs(since_s) / ring_s) * np.cos(2 * np.pi * 2500 * since_s)
        return samples + times_rms * samples.std() * ring * (since_s >= 0)

    return altered(window, knock)


def with_tones(window, times_rms, *tones_hz):
    def add(samples, times_s):
        tones = sum(np.sin(2 * np.pi * hz * times_s + n) for n, hz in enumerate(tones_hz))
        return samples + times_rms * samples.std() * tones / tones.std()

    return altered(window, add)


def swinging(window, depth, *orders):
    """The whole signal's strength swings at these orders of the shaft."""

    def swing(samples, times_s):
        turns = window.rpm / 60 * times_s
        return samples * (1 + depth * sum(np.cos(2 * np.pi * order * turns) for order in orders))

    return altered(window, swing)


def ramped(window, start, end):
    return altered(window, lambda samples, _: samples * np.linspace(start, end, len(samples)))


def still(window, seed=0):
    """The sensor's own noise, 30 dB under the running machine."""
    random = np.random.default_rng(seed)
    return altered(window, lambda s, _: 0.03 * s.std() * random.standard_normal(len(s)))


def looped(windows, count):
    return list(itertools.islice(itertools.cycle(windows), count))


def timed(windows, start_s, every_s=None):
    return [
        replace(window, start_ms=round(1000 * (start_s + n * (every_s or window.duration_s))))
        for n, window in enumerate(windows)
    ]


class Agent:
    """A monitor with default settings that learns by itself, or has the rig's baseline.csv."""

    def __init__(self, folder, *, is_history=True, labelled=False, **layout):
        self.machine, self._is_history = machine_of(folder, **layout), is_history
        baseline = None
        if labelled:
            baseline = model_of(self.machine, read_manifest(folder / "baseline.csv")).baseline
        self.monitor = Monitor(self.machine, baseline=baseline, is_history=is_history)

    def run(self, windows):
        return [health_of(self.monitor.assess(window), self.machine) for window in windows]

    def live(self, numbered):
        """The state at the end of each snapshot."""
        return dict(zip((n for n, _ in numbered), self.run(w for _, w in numbered), strict=True))

    def reset(self):
        old, memory = self.monitor.baseline, self.monitor.memory.after_reset()
        self.monitor = Monitor(
            self.machine, memory=memory, first_day=old, is_history=self._is_history
        )
