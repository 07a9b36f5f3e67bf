"""One recording's features, by the agent's own steps, and their cache on disk."""

import hashlib
import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import edge
from edge.atomic import write_atomically
from edge.errors import InputError
from edge.features.domains import Domain, feature_vector
from edge.features.quality import find_flaws
from edge.features.signal import condition_window
from edge.machine import Machine
from edge.recordings.manifest import Row
from edge.recordings.windows import read_windows
from edge.window import DeviceStatus, FloatArray, Window
from trainer import augmentation
from trainer.config import Augmentation


class Extracted(NamedTuple):
    """One entry for each window or altered copy."""

    features: FloatArray
    start_s: FloatArray  # in the file
    digests: NDArray[np.str_]  # of the samples; empty for a copy


def extract(
    row: Row, machine: Machine, domains: tuple[Domain, ...], limits: Augmentation
) -> Extracted:
    with row.path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    recording = (content, row.rpm, row.sample_rate_hz, row.channels, row.start_s, row.end_s)
    key = _digest(repr((recording, machine, domains, limits, _code_digest())).encode())
    path = cache_folder() / f"{key}.npz"
    try:
        with np.load(path) as stored:
            return Extracted(**stored)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        pass  # not cached, or spoilt

    random = np.random.default_rng(int(content, 16))
    features, start_s, digests = [], [], []
    for window, digest in _windows_and_copies(row, machine, limits, random):
        assert window.rpm is not None
        signals = condition_window(window, machine)
        features.append(feature_vector(signals, window.rpm, machine, domains))
        start_s.append((window.start_ms - (row.time_ms or 0)) / 1000)
        digests.append(digest)
    extracted = Extracted(np.array(features), np.array(start_s), np.array(digests, dtype=str))
    packed = io.BytesIO()
    np.savez(packed, **extracted._asdict())
    with suppress(OSError):  # the cache only saves time
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, packed.getvalue())
    return extracted


def with_speed(row: Row, windows: Iterator[Window]) -> Iterator[Window]:
    for window in windows:
        if not window.rpm:
            raise InputError(f"{row.place}: no `rpm`. Training needs each recording's shaft speed.")
        yield window


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spallwatch"


def _windows_and_copies(
    row: Row, machine: Machine, limits: Augmentation, random: np.random.Generator
) -> Iterator[tuple[Window, str]]:
    def usable(hop_s: float | None) -> Iterator[Window]:
        for window in with_speed(row, read_windows(row, machine, hop_s=hop_s)):
            if all(flaw.status != DeviceStatus.FAILURE for flaw in find_flaws(window, machine)):
                yield window

    for window in usable(None):
        yield window, _digest(b"".join(t.samples.tobytes() for t in window.traces.values()))
    if limits.copies:
        # Each copy starts at another instant, so short recordings give more than their few cuts.
        for window in usable(machine.window_s / limits.copies):
            yield augmentation.augment(window, limits, random), ""


@cache
def _code_digest() -> str:
    """Changes with any code that a feature depends on, so that no stale value is served."""
    root = Path(edge.__file__).parent
    patterns = ("*.py", "features/*.py", "features/*.so", "machine/*.py", "recordings/**/*.py")
    paths = [path for pattern in patterns for path in sorted(root.glob(pattern))]
    paths += [Path(augmentation.__file__), Path(__file__)]
    return _digest(b"".join(path.read_bytes() for path in paths))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
