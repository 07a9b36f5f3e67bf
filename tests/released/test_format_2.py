"""Every kind of file that format 2 had. Never write these again.

In format-2, an agent learned a simulated motor and raised an alarm on a 2 mm hole in its outer
race, which was accepted. It spoke Sparkplug and then JSON, and its clock was set only in the first
of two boots. A maintenance stands, and one command of each kind waits.
"""

import json
import time
from pathlib import Path

import pytest

from edge.diagnosis.baseline.reference import Trust
from edge.diagnosis.states import State
from edge.errors import NewerFormat, check_format
from edge.storage.clock import Clock, Origin
from edge.storage.store import Store
from harness.motor import feed, phases, windows
from tests.diagnosis.site import Site
from tests.released.test_stored_files import writable_copy
from trainer.simulator import Defect, Rig

STORED = Path(__file__).with_name("format-2")
WRITTEN_S = 1_798_792_842
HOLE, LARGER = (Rig(defects=(Defect("outer_race", size_mm),)) for size_mm in (2, 8))


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: WRITTEN_S + 600)
    writable_copy(STORED, tmp_path / "state")
    return Site(tmp_path)


def leave_only(site, *commands):
    for path in (*site.state.glob("*-request"), site.state / "maintenance.json"):
        if path.name not in commands:
            path.unlink()


def test_accepted_damage_is_an_acknowledged_alarm_against_the_archived_baseline(site):
    leave_only(site)
    for health in site.run(windows(1, supply_hz=0) + windows(15, HOLE), id="pump")[::5]:
        assert (health.bearing_state_code, health.bearing_fault_code) == (2, 1)
        assert (health.acknowledged_by, health.acknowledged_note) == ("ann", "a pit (small)")
    assert (health.state, health.severity_level, health.device_status) == (State.ALARM, 4, 0)
    assert health.acknowledged == 1 and health.outer_race_db > 20
    saved = site.saved("pump")
    assert saved.baseline.trust is Trust.CONFIRMED
    assert [(e.what, e.sender, e.note) for e in saved.record.answers] == [
        ("accept", "ann", "a pit (small)")
    ]
    health = site.run(windows(20, LARGER), id="pump")[-1]
    assert (health.severity_level, health.acknowledged) == (5, 0)


@pytest.mark.parametrize(
    ("waiting", "left"),
    [((), "80 min more (ann: greasing)"), (["maintenance-request"], "5 min more (ann: the coup")],
)
def test_maintenance_goes_on(site, waiting, left):
    leave_only(site, "maintenance.json", *waiting)
    for _ in range(2):
        (health,) = site.run(windows(1), id="pump")
        assert (health.state, health.device_status) == (State.TRANSIENT, 2)
        assert f"for {left}" in health.reason


@pytest.mark.parametrize(
    ("waiting", "answer"),
    [
        (["accept-request"], ("accept", "new bearing on order")),
        (["reset-request"], ("reset", "new bearing B-2; fitted warm")),
        (["accept-request", "reset-request"], ("reset", "new bearing B-2; fitted warm")),
    ],
)
def test_a_waiting_answer_is_carried_out_once(site, waiting, answer):
    leave_only(site, *waiting)
    for _ in range(2):
        site.run(windows(1, supply_hz=0), id="pump")
    record = site.saved("pump").record
    assert [(each.what, each.note) for each in record.answers[1:]] == [answer]
    assert record.bearing == ("B-2" if answer[0] == "reset" else None)


def test_a_waiting_reset_does_not_hide_the_accepted_damage(site):
    leave_only(site, "reset-request")
    with site.start(id="pump") as monitor:
        healths = feed(monitor, windows(25, HOLE))
    assert "healthy" not in phases(healths) and healths[-1].fault == "outer_race"


def test_the_bookkeeping_moves_into_the_store(site):
    site.run([], id="pump")
    store = Store(site.state)
    assert store.get("bd_seq", int) == 1
    assert store.get("topics", list) == [
        f"spallwatch/pump/component/{name}" for name in ("bearing", "motor")
    ]
    (kept,) = site.state.glob("kept/*.npz")
    assert store.get("unset_kept", dict[str, dict[int, Origin]]) == {
        kept.name: {1798792833838: ("second", 1798790972210)}
    }
    assert Clock(site.state).correction_ms(Origin("first", 1798790972210 - 5000)) == 5000
    left = {path.name for path in site.state.iterdir()}
    assert left == {"alarm.json", "kept", "state.sqlite", "state.spare.sqlite"}
    assert not list(site.state.glob("kept/.*"))


@pytest.mark.parametrize("name", ["alarm.json", "baseline.json", "old-baseline-1.json"])
def test_a_damaged_file_has_its_spare(site, name):
    def loaded():
        saved = site.saved("pump")
        parts = saved.record, saved.baseline, saved.healthy_baseline()
        return [each.model_dump_json() for each in parts]

    whole, path = loaded(), site.state / name
    path.write_text(path.read_text().replace("windows", "wimdows"))
    site.saved("pump").save()
    assert loaded() == whole


@pytest.mark.parametrize("lost", ["baseline*.json", "alarm*.json"])
@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("[]")])
def test_what_was_lost_before_the_upgrade_is_still_missed(site, lost, lose):
    leave_only(site)
    for path in site.state.glob(lost):
        lose(path)
    health = site.run(windows(15, HOLE), id="pump")[-1]
    assert health.state is not State.HEALTHY and health.device_status == 4


def test_trouble_in_the_kept_folder_holds_up_nothing(site):
    leave_only(site)
    for name in (".agent-id", ".unset-clock.json"):
        (site.state / "kept" / name).unlink()
        (site.state / "kept" / name).mkdir()  # so that it can be neither read nor deleted
    (health,) = site.run(windows(1, HOLE), id="pump")
    assert (health.state, health.device_status) == (State.ALARM, 0)


@pytest.mark.parametrize("folder", ["state", "new"])
def test_earlier_releases_refuse_the_folder_and_do_not_learn_anew(site, folder):
    site.run([], id="pump", state_dir=folder)
    found = json.loads((site.folder / folder / "alarm.json").read_text())["format_version"]
    with pytest.raises(NewerFormat):
        check_format("alarm.json", "state", found, newest=2)
