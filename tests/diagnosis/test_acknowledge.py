"""`acknowledge`, and the limits of what `accept` can excuse."""

import numpy as np
import pytest

from edge.basis import load_basis
from edge.batch import judge_recording
from edge.diagnosis.states import State
from edge.messages.command import AcceptCommand, AcknowledgeCommand
from edge.storage.history.file import EVENTS
from harness.motor import HEALTHY, ROUGH, feed, louder, machine, phases, windows
from harness.plant import loosened
from harness.recorded_plant import Plant
from tests.diagnosis.test_answers import LARGER, SMALL
from tests.diagnosis.test_whole_machine import RIGID, on_both, two_ends
from trainer.simulator import Defect, Rig

ACCEPT, ACKNOWLEDGE = AcceptCommand(sender="ann"), AcknowledgeCommand(sender="ann", note="in May")


def only(command, component):
    return command.model_copy(update={"component": component})


def verdict(health):
    return health.state, health.severity_level, health.fault, health.advice, health.since_ts


def test_it_changes_no_verdict_outlasts_a_restart_and_ends_as_the_level_rises(worn, spallwatch):
    before = worn.run(windows(5, ROUGH))[-1]
    assert before.acknowledged == 0
    assert spallwatch("acknowledge", worn.config, "--note", "in May", check=True).stdout
    assert worn.saved().record.memory.alarms["bearing"].acknowledged  # with no agent running
    stopped, *_, after = worn.run(windows(1, supply_hz=0) + windows(9, ROUGH))
    assert verdict(after) == verdict(before) and "in May" in after.reason
    assert {(h.acknowledged, h.acknowledged_note) for h in (stopped, after)} == {(1, "in May")}
    healths = worn.run(windows(20, LARGER))
    assert {h.acknowledged for h in healths if h.severity_level == before.severity_level} == {1}
    assert {h.acknowledged for h in healths if h.severity_level > before.severity_level} == {0}


def test_it_ends_with_the_warning(worn):
    with worn.start() as monitor:
        monitor.obey(ACKNOWLEDGE)
        healths = feed(monitor, windows(40) + windows(9, ROUGH))
    assert [h.acknowledged for h in (healths[0], healths[39], healths[-1])] == [1, 0, 0]
    assert phases(healths) == ["warning", "healthy", "unsure", "warning"]


def test_with_nothing_to_acknowledge_it_says_so(site, spallwatch):
    site.run(windows(15))
    for options, said in ([], "nothing to acknowledge"), (["--component", "x"], "bearing, motor"):
        process = spallwatch("acknowledge", site.config, *options)
        assert process.returncode == 78 and said in process.stderr
    assert not site.saved().record.answers


def test_every_raised_component_must_be_acknowledged(site):
    with site.start(on=machine(iso=RIGID)) as monitor:  # always in zone C
        feed(monitor, windows(12) + windows(20, SMALL))
        for name, whole, each in ("motor", 0, [0, 1]), ("bearing", 1, [1, 1]):
            monitor.obey(only(ACKNOWLEDGE, name))
            assert feed(monitor, windows(1, SMALL))[0].acknowledged == whole
            assert [part.acknowledged for part in monitor.components] == each


@pytest.mark.parametrize("rig", [SMALL, Rig(roughness=4)], ids=["named", "in alarm"])
def test_accept_on_damage_acknowledges_instead(site, spallwatch, rig):
    before = site.run(windows(12) + windows(25, rig))[-1]
    assert "acknowledged instead" in spallwatch("accept", site.config).stdout
    healths = site.run(windows(40, rig))
    assert {verdict(each) for each in healths} == {verdict(before)}
    assert {each.acknowledged for each in healths} == {1}
    assert "acknowledged instead" in site.saved().record.answers[-1].reason


def test_accept_acknowledges_an_iso_zone_and_settles_the_bearing_beside_it(site):
    with site.start(on=machine(iso=RIGID)) as monitor:
        feed(monitor, windows(12) + windows(9, ROUGH))
        monitor.obey(ACCEPT)
        healths = feed(monitor, windows(20, ROUGH))
    assert {(h.machine_state_code, h.acknowledged) for h in healths} == {(1, 1)}
    assert healths[-1].state is State.HEALTHY


def test_accepting_the_shaft_does_not_learn_the_bearing_s_damage(site):
    both = Rig(imbalance=0.4, defects=SMALL.defects)
    with site.start() as monitor:
        before = feed(monitor, windows(12) + windows(25, both))[-1]
        assert before.machine_state_code and before.fault == "outer_race"
        monitor.obey(only(ACCEPT, "motor"))
    healths = site.run(windows(80, both))
    assert {(h.severity_level, h.machine_state_code) for h in healths} == {
        (before.severity_level, 0)
    }
    assert healths[-1].outer_race_db == pytest.approx(before.outer_race_db, abs=1)
    found = judge_recording(windows(7, both), load_basis(site.config)).assessment
    assert (found.worst.level, found.machine.level) == (before.severity_level, 0)


def test_accepting_one_bearing_leaves_the_other_s_warning(site):
    with site.start(on=two_ends()) as monitor:
        feed(monitor, on_both(HEALTHY, HEALTHY, count=12) + on_both(ROUGH, ROUGH, count=9))
        monitor.obey(only(ACCEPT, "fan"))
        feed(monitor, on_both(ROUGH, ROUGH, count=80))
    assert [each.state for each in monitor.components] == ["warning", "healthy", "healthy"]


@pytest.mark.parametrize(("component", "state"), [("motor", "unsure"), ("bearing", "healthy")])
def test_peaks_from_the_start_are_settled_only_for_their_own_bearing(site, component, state):
    faint = Rig(defects=(Defect("outer_race", 0.5),))
    with site.start() as monitor:
        assert feed(monitor, windows(20, faint))[-1].state is State.UNSURE
        monitor.obey(only(ACCEPT, component))
        assert phases(feed(monitor, windows(20, faint))) == [state]


def test_accepting_again_and_again_does_not_put_off_the_alarm(site):
    def alarm_at(state_dir, *, accepts):
        with site.start(state_dir=state_dir) as monitor:
            feed(monitor, windows(12))
            for step, roughness in enumerate(np.geomspace(0.5, 2, 12).tolist()):
                if feed(monitor, windows(21, Rig(roughness=roughness)))[-1].state is State.ALARM:
                    return step
                if accepts:
                    monitor.obey(ACCEPT)
        return None

    assert 2 < alarm_at("answered", accepts=True) == alarm_at("left", accepts=False)


def test_a_remounted_sensor_is_accepted_and_still_shows_wear(site):
    def remounted(windows):
        return [loosened(each, 1500) for each in windows]

    with site.start() as monitor:
        assert feed(monitor, windows(12) + remounted(windows(9)))[-1].state is State.UNSURE
        monitor.obey(ACCEPT)
        assert phases(feed(monitor, remounted(windows(90)))) == ["learning", "healthy"]
        assert feed(monitor, remounted(windows(9, ROUGH)))[-1].state is State.WARNING


def test_an_accepted_gain_is_taken_out_of_the_healthy_baseline(site):
    with site.start() as monitor:
        quieter = [louder(each, -12) for each in windows(9)]
        assert feed(monitor, windows(12) + quieter)[-1].state is State.UNSURE
        monitor.obey(ACCEPT)
    assert phases(site.run(quieter * 9)) == ["learning", "healthy"]
    assert not site.saved().record.memory.accepted
    assert site.run([louder(each, -12) for each in windows(9, ROUGH)])[-1].severity_level == 2


def test_without_the_healthy_baseline_what_was_accepted_is_in_doubt(worn):
    with worn.start() as monitor:
        monitor.obey(ACCEPT)
        feed(monitor, windows(15, ROUGH))
    worn.saved().store.put({"old-baseline-1": "damaged"})
    health = worn.run(windows(3, ROUGH))[-1]
    assert (health.state, health.device_status) == (State.UNSURE, 4)


def test_the_history_tells_of_each_answer_and_never_that_no_damage_was_found(tmp_path):
    with Plant(tmp_path).running() as plant:
        plant.feed(windows(12) + windows(9, ROUGH))
        for command in ACKNOWLEDGE.model_copy(update={"id": "the-first"}), ACCEPT:
            plant.monitor.obey(command.model_copy(update={"ts": plant.now_ms}))
            plant.feed(windows(15, ROUGH))
    told = [each.what for each in plant.file.read(EVENTS)]
    assert told[told.index("warning") + 1 : -1] == [
        "acknowledge",
        "accept",
        "accepted as not damage",
    ]


def test_the_report_shows_it(tmp_path, spallwatch):
    with Plant(tmp_path).running() as plant:
        plant.feed(windows(12) + windows(9, ROUGH))
    spallwatch("acknowledge", plant.config_file, "--note", "<in May>", check=True)
    spallwatch("report", plant.config_file, "--out", tmp_path / "r.html", check=True)
    page = (tmp_path / "r.html").read_text()
    assert "Acknowledged by" in page and "&lt;in May&gt;" in page and "<in May>" not in page
