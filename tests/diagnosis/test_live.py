"""State on disk, model reloading and the speed topic."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.baseline.reference import Trust
from edge.diagnosis.states import State
from edge.errors import InputError, SpallwatchError
from edge.model.model_file import save_model
from edge.storage.folder import holding
from edge.storage.migrations import BASELINE, RECORD
from edge.storage.state import Record
from edge.storage.store import Store
from edge.window import DeviceStatus
from harness.motor import (
    HEALTHY,
    OUTER,
    ROUGH,
    VIBRATION,
    feed,
    machine,
    model,
    phases,
    spaced,
    windows,
)
from tests.diagnosis.site import REPLAY
from tests.service.disk import SPOILS


def test_learning_goes_on_after_a_restart(site):
    site.run(windows(6))
    assert phases(site.run(windows(4))) == ["learning"]
    assert phases(site.run(windows(2))) == ["healthy"]


def test_the_alarm_and_the_baseline_survive_sigkill(site):
    site.run([])
    script = (
        "import os, sys, pathlib; from harness.motor import *\n"
        "from tests.diagnosis.site import Site\n"
        "feed(Site(pathlib.Path(sys.argv[1])).start(), windows(12) + windows(16, OUTER))\n"
        "os.kill(os.getpid(), 9)"
    )
    root = os.fspath(__file__).removesuffix("tests/diagnosis/test_live.py")
    killed = subprocess.run([sys.executable, "-c", script, site.folder], cwd=root)
    assert killed.returncode == -signal.SIGKILL
    stopped, *_, running = site.run(windows(1, supply_hz=0) + windows(5, OUTER))
    assert (stopped.bearing_state_code, stopped.bearing_fault_code) == (2, 1)
    assert (running.state, running.learning_percent) == (State.ALARM, 100)


def test_steady_running_writes_nothing(site):
    def written():
        return {path: path.stat().st_mtime_ns for path in (site.state, *site.state.iterdir())}

    with site.start() as monitor:
        feed(monitor, windows(12))
        before = written()
        feed(monitor, windows(60))
        assert written() == before
    assert written() != before


@pytest.mark.parametrize("copy", [0, 1])
@pytest.mark.parametrize("spoil", SPOILS)
def test_one_damaged_copy_loses_nothing(worn, copy, spoil):
    for path in (worn.copies[copy], worn.copies[1 - copy]):  # a start mends the first
        SPOILS[spoil](path, 0.7)
        health = worn.run(windows(1, ROUGH))[0]
        assert (health.state, health.device_status) == (State.WARNING, DeviceStatus.NORMAL)


@pytest.mark.parametrize(("rig", "state"), [(ROUGH, State.WARNING), (HEALTHY, State.UNSURE)])
def test_with_the_alarm_lost_it_is_judged_anew_but_not_vouched_for(worn, rig, state):
    Store(worn.state).put({RECORD: "damaged"})
    for count in (4, 1):
        health = worn.run(windows(count, rig))[-1]
        assert (health.state, health.device_status) == (state, DeviceStatus.MAINTENANCE_REQUIRED)


def test_a_lost_baseline_does_not_make_damage_healthy(worn):
    Store(worn.state).put({BASELINE: "damaged"})
    healths = worn.run(windows(60, ROUGH))
    assert phases(healths) == ["warning"]
    assert healths[-1].device_status is DeviceStatus.MAINTENANCE_REQUIRED


@pytest.mark.parametrize("spoil", ["overwritten", "deleted"])
@pytest.mark.parametrize("answer", ["accept", "reset"])
def test_the_loss_of_all_state_is_published_until_it_is_answered(worn, spallwatch, answer, spoil):
    for path in worn.copies:
        SPOILS[spoil](path, 0)
    worn.run(windows(12))
    health = worn.run(windows(1))[0]
    assert health.device_status is DeviceStatus.MAINTENANCE_REQUIRED and "accept" in health.reason
    assert (health.state, worn.saved().baseline.trust) == (State.UNSURE, Trust.LOST)
    assert spallwatch(answer, worn.config).returncode == 0
    assert worn.run(windows(1))[0].device_status is DeviceStatus.NORMAL


def test_newer_state_is_refused_and_kept(worn, spallwatch):
    with closing(sqlite3.connect(worn.copies[0])) as db:
        db.execute("PRAGMA user_version = 99")
    before = [path.read_bytes() for path in worn.copies]
    with pytest.raises(InputError, match=r"state\.sqlite: state format 99 is newer"):
        worn.start()
    assert "newer" in spallwatch("reset", worn.config).stderr
    assert [path.read_bytes() for path in worn.copies] == before


def test_judging_goes_on_when_nothing_can_be_saved(site):
    site.state.write_text("a file is in the way")
    with site.start() as monitor:
        healths = feed(monitor, windows(12) + windows(9, ROUGH))
        assert phases(healths) == ["learning", "healthy", "unsure", "warning"]
        assert "cannot be saved" in healths[-1].reason
        site.state.unlink()
        assert feed(monitor, windows(61, ROUGH))[-1].device_status is DeviceStatus.NORMAL
    assert site.run(windows(1, ROUGH))[0].state is State.WARNING


def test_state_that_comes_within_reach_later_is_taken_up_and_not_overwritten(worn):
    worn.state.rename(worn.folder / "unmounted")
    worn.state.write_text("a file is in the way")
    with worn.start() as monitor:
        assert "cannot be saved" in feed(monitor, windows(12, ROUGH))[-1].reason
        worn.state.unlink()
        (worn.folder / "unmounted").rename(worn.state)
        assert feed(monitor, windows(62, ROUGH))[-1].state is State.WARNING


def test_two_agents_cannot_share_state(site, monkeypatch):
    monkeypatch.setattr("edge.storage.folder.LOCK_WAIT_S", 0)
    refused = pytest.raises(SpallwatchError, match="another `spallwatch run`")
    with holding(site.state), refused as raised, holding(site.state):
        pass
    assert raised.value.exit_code == 1  # so that systemd tries again after a slow `reset`


def test_playback_keeps_its_own_state(worn):
    before = {path: path.read_bytes() for path in worn.state.iterdir()}
    assert phases(worn.run(windows(12), source=REPLAY, speed=None)) == ["learning", "healthy"]
    assert before == {path: path.read_bytes() for path in before}


def test_playback_takes_a_fixed_speed_only_where_the_manifest_has_none(site):
    stated, unstated = windows(2)
    with site.start(source=REPLAY, speed={"rpm": 1772}) as monitor:
        assert monitor.assess(stated).rpm == pytest.approx(stated.rpm, rel=0.01)
        assert monitor.assess(replace(unstated, rpm=None)).rpm == pytest.approx(1772, rel=0.09)


@pytest.mark.parametrize(
    ("speed", "cause"),
    [(None, "has no `speed`"), ({"from": "current", "rated_rpm": 1450, "rated_hz": 50}, "none")],
)
def test_a_live_source_needs_a_speed_that_it_can_get(site, speed, cause):
    with pytest.raises(InputError, match=cause):
        site.start(speed=speed)


def test_changed_signals_set_the_baseline_aside_and_keep_the_alarm(worn):
    faster = machine(VIBRATION | {"sample_rate_hz": 9000})
    with worn.start(faster) as monitor:
        assert phases(feed(monitor, windows(50, ROUGH, faster))) == ["warning"]
        assert monitor.info()["baseline"]["set_aside"].startswith("old-baseline-1: ")
    assert Store(worn.state).get("old-baseline-1", Baseline).is_ready


def test_signals_that_change_before_anything_is_learned_set_nothing_aside(site):
    site.run([])
    with site.start(machine(VIBRATION | {"sample_rate_hz": 9000})) as monitor:
        assert monitor.info()["baseline"]["set_aside"] is None


def test_a_new_model_keeps_the_state_and_a_bad_one_is_refused(worn):
    with worn.start(model="model.spall", machine=None) as monitor:
        old = monitor.info()["model"]
        for content in (model(machine(window_s=0.5)), None):
            if content:
                save_model(worn.folder / "model.spall", content)
            else:
                (worn.folder / "model.spall").write_text("half a file")
            with pytest.raises(InputError, match=r"model\.spall"):
                monitor.reload_model()
        assert monitor.info()["model"] == old
        save_model(worn.folder / "model.spall", model(machine(name="renamed")))
        monitor.reload_model()
        assert monitor.info()["model"] != old and json.dumps(monitor.info())
        assert monitor.assess(windows(1, ROUGH)[0]).state is State.WARNING


def test_the_model_s_baseline_judges_at_once(site):
    healths = site.run(windows(2), model="model.spall", baseline="model")
    assert phases(healths) == ["healthy"] and site.saved().baseline is None


def test_speed_from_a_topic(site):
    with site.start(speed={"from": "mqtt", "topic": "drive/rpm", "max_age_s": 2}) as monitor:
        receive = monitor.subscriptions["drive/rpm"]
        receive(b"3560", True)
        assert phases(feed(monitor, windows(1))) == ["no_speed"]
        receive(b"3560", False)
        assert phases(feed(monitor, windows(3))) == ["learning", "no_speed"]
        receive(b"0", False)
        assert phases(feed(monitor, windows(1))) == ["stopped"]


def test_a_cloned_card_does_not_judge_by_the_other_motor_s_state(worn):
    with worn.start(id="b") as monitor:
        healths = feed(monitor, windows(12))
        assert "belong to a" in monitor.info()["baseline"]["set_aside"]
    assert phases(healths) == ["learning", "healthy"] and healths[0].bearing_state_code is None
    assert Store(worn.state).get("old-alarm-1", Record).agent_id == "a"
    assert phases(worn.run(windows(2), id="b")) == ["healthy"]


def test_the_times_of_the_state_outlive_a_restart(site):
    healths = site.run(spaced(windows(12) + windows(9, ROUGH), 1, from_s=1000))
    rise = next(n for n, health in enumerate(healths) if health.state is State.WARNING)
    stopped = site.run(spaced(windows(1, supply_hz=0), 1, from_s=9000))[0]
    assert (healths[9].since_ts, healths[12].since_ts) == (None, 1_010_000)
    assert (stopped.since_ts, stopped.judged_ts) == (1000 * (1000 + rise), 1_020_000)


def test_a_renamed_bearing_keeps_its_alarm(worn):
    renamed = machine(bearing={"name": "drive", "model": "6205"})
    with worn.start(renamed) as monitor:
        assert feed(monitor, windows(1, supply_hz=0))[0].bearing_state_code == 1


def test_a_new_id_does_not_make_damage_healthy(worn):
    assert phases(worn.run(windows(20, ROUGH), id="b")) == ["learning", "unsure"]


def test_a_disk_that_fails_for_a_while_costs_no_alarm(worn):
    files = [path for path in worn.state.iterdir() if path.suffix != ".lock"]
    for path in files:
        path.rename(f"{path}.away")
        path.symlink_to(path)  # so that opening it fails
    with worn.start() as monitor:
        blind = feed(monitor, windows(15))[-1]
        assert (blind.state, blind.device_status) == (State.UNSURE, 4)
        for path in files:
            assert path.is_symlink()
            Path(f"{path}.away").replace(path)
        again = feed(monitor, windows(65, ROUGH))[-1]
    assert (again.state, again.device_status) == (State.WARNING, DeviceStatus.NORMAL)
