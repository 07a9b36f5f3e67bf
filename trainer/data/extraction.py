"""One recording's features, by the agent's own steps, and their cache on disk."""

import hashlib
import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import edge
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.monitor import Monitor
from edge.errors import InputError
from edge.features.domains import feature_vector
from edge.features.quality import find_flaws
from edge.features.signal import Signal, condition_window
from edge.files import write_atomically
from edge.machine import Machine
from edge.model.fleet_features import fleet_features
from edge.model.networks import strikes_of
from edge.recordings.manifest import Row
from edge.recordings.windows import read_windows
from edge.window import DeviceStatus, FloatArray, Window
from trainer.config import Augmentation
from trainer.data import augmentation


class Extracted(NamedTuple):
    """One entry for each window or altered copy; in a fleet, for each of its sensors."""

    features: FloatArray
    strikes: FloatArray  # by graded fault, then feature
    rpm: FloatArray
    components: NDArray[np.str_]  # in a fleet, the bearing that the sensor was read for
    start_s: FloatArray  # in the file
    digests: NDArray[np.str_]  # of the samples; empty for a copy


@dataclass(frozen=True)
class FleetRow:
    """How a row of a fleet is read."""

    baseline: Baseline
    bearings: tuple[str, ...]


@dataclass
class _FeatureRecorder:
    """Stands where a fleet model would in the Monitor, and keeps what that would be given."""

    domains: tuple[str, ...]
    rows: dict[str, FloatArray] = field(default_factory=dict)

    def predict(
        self, signals: dict[str, Signal], measured: Measurement, usual: Baseline, machine: Machine
    ) -> None:
        self.rows = fleet_features(signals, measured, usual, machine, self.domains)


def extract(
    row: Row,
    machine: Machine,
    domains: tuple[str, ...],
    limits: Augmentation,
    struck: tuple[str, ...] = (),
    fleet_row: FleetRow | None = None,
) -> Extracted:
    with row.path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()
    recording = (content, row.rpm, row.sample_rate_hz, row.channels, row.start_s, row.end_s)
    against = fleet_row and (fleet_row.baseline.model_dump_json(), fleet_row.bearings)
    settings = (machine, domains, limits, struck, against)
    path = cache_folder() / f"{_digest(repr((recording, settings, _code_digest())).encode())}.npz"
    try:
        with np.load(path) as stored:
            return Extracted(**stored)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        pass  # not cached, or spoilt

    random = np.random.default_rng(int(content, 16))
    entries = []
    for window, digest in _windows_and_copies(row, machine, limits, random):
        assert window.rpm is not None
        start_s = (window.start_ms - (row.time_ms or 0)) / 1000
        if fleet_row:
            for n, (bearing, features) in enumerate(
                _by_sensor(window, machine, domains, fleet_row)
            ):
                own = digest and f"{digest}{n}"
                entries.append((features, np.zeros((0, 0)), window.rpm, bearing, start_s, own))
        else:
            signals = condition_window(window, machine)
            features = feature_vector(signals, window.rpm, machine, domains)
            strikes = np.array(list(strikes_of(signals, window.rpm, machine, struck).values()))
            entries.append((features, strikes, window.rpm, "", start_s, digest))
    columns = range(len(Extracted._fields))
    extracted = Extracted(*(np.array([entry[n] for entry in entries]) for n in columns))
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


def _by_sensor(
    window: Window, machine: Machine, domains: tuple[str, ...], fleet_row: FleetRow
) -> list[tuple[str, FloatArray]]:
    recorder = _FeatureRecorder(domains)
    Monitor(machine, recorder, fleet_row.baseline).measure(window)
    return [(name, row) for name in fleet_row.bearings for row in recorder.rows.get(name, ())]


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
    paths = [*sorted(root.rglob("*.py")), *sorted(root.rglob("*.so"))]
    paths += [Path(augmentation.__file__), Path(__file__)]
    return _digest(b"".join(path.read_bytes() for path in paths))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
