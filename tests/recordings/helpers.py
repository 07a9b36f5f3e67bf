import numpy as np

from edge.machine import Machine
from edge.recordings.formats import open_recording
from edge.recordings.manifest import Row
from edge.recordings.windows import read_windows


def machine(*names, unit="raw", kind="vibration", rate_hz=1000, window_s=1.0):
    signals = [
        {"name": name, "kind": kind, "unit": unit, "sample_rate_hz": rate_hz}
        for name in names or ["vibration"]
    ]
    return Machine(name="rig", bearing={"model": "6205"}, window_s=window_s, signals=signals)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).round(4)


def read_all(path):
    """The recording, and its samples with a column for each channel."""
    recording = open_recording(path)
    pieces = recording.read(range(len(recording.channels)))
    return recording, np.concatenate([np.column_stack(piece.samples) for piece in pieces])


def windows_of(path, rig=None, *, hop_s=None, keep_short=False, **cells):
    row = Row(path.name, path, str(path), **cells)
    return list(read_windows(row, rig or machine(), hop_s=hop_s, keep_short=keep_short))


def joined(windows, name="vibration"):
    return np.concatenate([window.traces[name].samples for window in windows])
