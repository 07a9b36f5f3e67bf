"""`accept` and `reset`."""

import errno
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from edge.diagnosis.states import State
from edge.errors import SpallwatchError
from edge.storage import store
from edge.storage.state import requests
from harness.motor import ROUGH, feed, louder, phases, windows
from spallwatch.cli.answers import reset
from tests.diagnosis.site import REPLAY
from trainer.simulator import Defect, Rig

SMALL, LARGER = (Rig(defects=(Defect("outer_race", size_mm),)) for size_mm in (0.7, 4))


def test_reset_while_running_reports_a_louder_bearing(worn, spallwatch):
    new_bearing = [louder(window, 6) for window in windows(12)]
    with worn.start() as monitor, ThreadPoolExecutor() as pool:
        command = pool.submit(spallwatch, "reset", worn.config, "--bearing", "B-2")
        while not command.done():
            health = monitor.assess(windows(1, supply_hz=0)[0])
        assert command.result().stdout.startswith("Reset.")
        health = monitor.assess(windows(1, supply_hz=0)[0])
        assert health.bearing_state_code is None
        healths = feed(monitor, new_bearing * 2)
        assert phases(healths) == ["transient", "learning", "healthy"]
        assert "6 dB louder" in healths[-1].reason
        assert monitor.info()["baseline"]["bearing"] == "B-2"
    assert (worn.state / "old-baseline-1.json").exists()


def test_reset_leaves_files_that_the_agent_s_user_can_read(worn, spallwatch):
    assert spallwatch("reset", worn.config, umask=0o077).returncode == 0
    assert (worn.state / "alarm.json").stat().st_mode & 0o044 == 0o044


@pytest.mark.parametrize("fields", [{}, {"model": "model.spall", "baseline": "model"}])
def test_accepted_damage_is_told_and_its_growth_raises_again(site, spallwatch, fields):
    assert site.run(windows(12) + windows(20, SMALL), **fields)[-1].fault == "outer_race"
    assert "when it starts" in spallwatch("accept", site.config, "--note", "a <small> pit").stdout
    healths = site.run(windows(30, SMALL), **fields)
    assert phases(healths) == ["learning", "healthy"] and healths[0].bearing_state_code == 0
    later = site.run(windows(3, SMALL) + windows(16, LARGER), **fields)
    assert "outer-race fault at level" in later[0].reason and "(a <small> pit)" in later[0].reason
    assert (later[0].state, later[-1].state) == (State.HEALTHY, State.ALARM)


def test_accept_while_running_settles_a_new_speed_and_keeps_the_old(site, spallwatch):
    with site.start(source=REPLAY, speed=None) as monitor, ThreadPoolExecutor() as pool:
        assert feed(monitor, windows(12) + windows(9, supply_hz=30))[-1].state is State.UNSURE
        command = pool.submit(spallwatch, "accept", site.config)
        while not command.done():
            feed(monitor, windows(1, supply_hz=30))
        assert "raises the state again" in command.result().stdout
        assert phases(feed(monitor, windows(3, supply_hz=30))) == ["healthy"]
        assert feed(monitor, windows(9, ROUGH))[-1].state is State.WARNING


def test_there_is_nothing_to_accept_before_a_verdict(site, spallwatch):
    site.run(windows(3))
    process = spallwatch("accept", site.config)
    assert process.returncode == 78 and "no verdict" in process.stderr


@pytest.mark.parametrize("answers", [["reset"], ["reset", "reset"], ["accept", "reset"]])
def test_a_reset_does_not_hide_damage_that_is_still_there(site, spallwatch, answers):
    site.run(windows(12) + windows(20, SMALL))
    for answer in answers:
        assert spallwatch(answer, site.config).returncode == 0
        site.run(windows(12 if answer == "accept" else 2, SMALL))
    healths = site.run(windows(20, SMALL))
    assert "healthy" not in phases(healths) and healths[-1].fault == "outer_race"
    assert "from before the reset are still there" in healths[-1].reason
    assert spallwatch("reset", site.config).returncode == 0
    assert phases(site.run(windows(20))) == ["learning", "healthy"]


def test_noise_that_outlasts_a_reset_is_a_doubt(worn, spallwatch):
    spallwatch("reset", worn.config)
    healths = worn.run(windows(20, ROUGH))
    assert phases(healths) == ["learning", "unsure"] and "before the reset" in healths[-1].reason


def test_a_full_disk_is_not_blamed_on_the_user(worn, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(requests, "write_atomically", full)
    with pytest.raises(SpallwatchError, match=r"No space left on device\. See to that disk"):
        reset(worn.config)


def test_a_second_reset_does_not_end_that_doubt(worn, spallwatch):
    for _ in range(2):
        spallwatch("reset", worn.config)
        assert worn.run(windows(20, ROUGH))[-1].state is State.UNSURE
    spallwatch("accept", worn.config)
    assert worn.run(windows(3, ROUGH))[-1].state is State.HEALTHY


@pytest.mark.parametrize("steps", range(6))
def test_a_crash_within_a_reset_loses_nothing(worn, monkeypatch, steps):
    def until_the_crash(step):
        def run(*arguments):
            if next(count) == steps:
                raise KeyboardInterrupt
            return step(*arguments)

        return run

    count = itertools.count()
    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(store, "write_atomically", until_the_crash(store.write_atomically))
        patch.setattr(store.Store, "archive", until_the_crash(store.Store.archive))
        reset(worn.config)
    assert worn.run(windows(20, ROUGH))[-1].state is State.UNSURE


def test_accept_covers_only_what_was_there(worn, spallwatch):
    spallwatch("accept", worn.config)
    healths = worn.run(windows(30, LARGER))
    assert "healthy" not in phases(healths) and healths[-1].state is State.ALARM
    assert "it has grown since a fault at level" in healths[-1].reason


def test_what_was_accepted_and_has_passed_hides_no_later_wear(worn, spallwatch):
    spallwatch("accept", worn.config)
    assert worn.run(windows(15, ROUGH))[-1].state is State.HEALTHY
    assert worn.run(windows(70))[-1].reason == "no sign of bearing damage"
    assert worn.run(windows(9, ROUGH))[-1].state is State.WARNING
