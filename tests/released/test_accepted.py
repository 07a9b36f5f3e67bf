"""What was accepted under 0.2.0, whose code wrote format-2-accepted. Never write those again.

In each, an agent learned a simulated motor, saw the change, and was `healthy` after ann's `accept`.
"""

from pathlib import Path

import pytest

from edge.diagnosis.states import State
from harness.motor import HEALTHY, ROUGH, phases, windows
from tests.diagnosis.site import Site
from tests.diagnosis.test_whole_machine import on_both, two_ends
from tests.released.test_stored_files import writable_copy
from trainer.simulator import Defect, Rig

LOUD, PIT = Rig(roughness=4), Rig(defects=(Defect("outer_race", 0.6),))


def upgraded(folder, name):
    writable_copy(Path(__file__).with_name("format-2-accepted") / name, folder / "state")
    return Site(folder)


def test_a_named_warning_comes_back_acknowledged_on_its_own_bearing(tmp_path):
    healths = upgraded(tmp_path, "named").run(on_both(HEALTHY, PIT, count=40), on=two_ends())
    told = {(h.state, h.bearing, h.fault, h.acknowledged_by, h.acknowledged_note) for h in healths}
    assert told == {(State.WARNING, "fan", "outer_race", "ann", "until May")}


def test_an_alarm_that_names_no_part_comes_back_acknowledged(tmp_path):
    healths = upgraded(tmp_path, "loud").run(windows(40, LOUD))
    assert {(h.state, h.severity_level, h.acknowledged) for h in healths} == {(State.ALARM, 4, 1)}
    assert healths[-1].rise_db > 18


@pytest.mark.parametrize(("name", "rig"), [("noise", ROUGH), ("shaft", Rig(imbalance=0.4))])
def test_what_could_be_accepted_today_stays_so_until_it_grows(tmp_path, name, rig):
    site = upgraded(tmp_path, name)
    healths = site.run(windows(70, rig))
    assert phases(healths) == ["healthy"] and {h.machine_state_code for h in healths} == {0}
    health = site.run(windows(20, LOUD))[-1]
    assert (health.state, health.acknowledged) == (State.ALARM, 0)
