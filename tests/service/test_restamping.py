"""Kept windows that were measured before the clock was set."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from edge.recordings.manifest import read_manifest
from edge.recordings.manifest.sheet import append_rows
from edge.recordings.npz import Description, description_text
from edge.recordings.windows import read_windows
from edge.service.agent import run_agent
from edge.storage.clock import Clock
from edge.storage.kept.folder import RestampingFolder
from edge.storage.store import Store
from harness.broker import wait_until
from tests.fake_clock import DAY_MS, FakeClock
from tests.publish.proxy import Proxy
from tests.service.site import MACHINE
from tests.service.test_kept import rows, window


def starts_ms(row):
    parts = Description.model_validate_json(description_text(row.path)).parts
    return [part.start_ms for part in parts]


@pytest.fixture
def wall(monkeypatch, tmp_path):
    return FakeClock(monkeypatch, tmp_path)


def run(folder):
    """A start of the agent."""
    snapshots = RestampingFolder(folder / "kept", MACHINE, 10**7, Clock(folder))
    snapshots.restamp()
    return snapshots


def keep(snapshots, wall, kind="sample"):
    shown_ms, true_ms = wall.read()
    snapshots.add(kind, [replace(window(0), start_ms=shown_ms - ago) for ago in (1000, 500)])
    return [true_ms - 1000, true_ms - 500]


def test_they_are_restamped_after_a_restart_and_labels_stay(tmp_path, wall):
    kept, snapshots = tmp_path / "kept", run(tmp_path)
    true_ms = {kind: keep(snapshots, wall, kind) for kind in ("sample", "alarm")}
    (labelled,) = (row for row in rows(kept) if "alarm" in row.file)
    label = {**labelled.columns, "condition": "cage", "note": "=why, it; rattles"}
    append_rows(kept / "manifest.csv", [label], without={labelled.file})
    wall.set()
    run(tmp_path)

    found = {row.columns["kept_for"]: row for row in rows(kept)}
    assert {row.path for row in found.values()} == set(kept.glob("*.npz"))
    for kind, row in found.items():
        assert starts_ms(row) == pytest.approx(true_ms[kind], abs=200)
        assert row.time_ms == pytest.approx(true_ms[kind][0], abs=1200)
        samples = next(iter(read_windows(row, MACHINE))).traces["vib"].samples
        np.testing.assert_allclose(samples, window(0).traces["vib"].samples)
    assert {**found["alarm"].columns, "time": ""} == label | {"time": ""}
    assert not list(kept.glob(".*")) and not Store(tmp_path).get("unset_kept", dict)


def test_those_of_a_boot_that_was_never_set_and_of_recordings_stay(tmp_path, wall):
    keep(run(tmp_path), wall)
    wall.reboot()
    run(tmp_path).add("alarm", [window(-1e8)])
    before = {path: path.read_bytes() for path in (tmp_path / "kept").glob("[!.]*")}
    wall.set()
    run(tmp_path)
    assert {path: path.read_bytes() for path in (tmp_path / "kept").iterdir()} == before


def test_a_damaged_one_holds_up_no_other(tmp_path, wall, caplog):
    snapshots = run(tmp_path)
    keep(snapshots, wall, "alarm")
    true_ms = keep(snapshots, wall)
    next((tmp_path / "kept").glob("*alarm*")).write_bytes(b"PK")
    wall.set()
    run(tmp_path)
    assert starts_ms(rows(tmp_path / "kept")[-1]) == pytest.approx(true_ms, abs=200)
    assert "is damaged" in caplog.text


class Signals:
    stop_asked = reload_asked = False

    def stop_gently(self, stop):
        self.stop = stop


def test_a_running_agent_restamps_its_outbox_and_its_kept_windows(site, wall, monkeypatch):
    monkeypatch.setattr("edge.storage.kept.selector.RESTAMP_EVERY_S", 0.1)
    manifest, signals = site.folder / "state/playback/kept/manifest.csv", Signals()
    with Proxy(site.broker) as proxy:
        proxy.accepting = False
        source = {"type": "replay", "manifest": str(site.recordings / "healthy.csv"), "pace": 2}
        site.configure(source, mqtt=proxy.settings | {"retry_max_s": 0.1}, keep={"sample_s": 1})
        (agent := threading.Thread(target=run_agent, args=[site.config, signals])).start()
        try:
            started_ms = wall.read()[1]
            wait_until(manifest.exists)
            assert read_manifest(manifest)[0].time_ms < started_ms - DAY_MS
            wall.set()
            wait_until(
                lambda: min(row.time_ms for row in read_manifest(manifest)) > started_ms - 1000
            )
            proxy.accepting = True
            first_live = site.health(1)[0]["seq"]
            late = site.subscriber.wait_for_json("spallwatch/pump/history", first_live)
        finally:
            signals.stop_asked = True
            signals.stop()
            agent.join()
    assert [message["seq"] for message in late] == list(range(first_live))
    for message in late:
        times = [ms for key, ms in message.items() if key.split("_")[-1] == "ts" and ms]
        assert all(started_ms - 1000 < ms < wall.read()[1] + 1000 for ms in times)
        assert message["clock_synced"] == 1
