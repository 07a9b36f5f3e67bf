"""A changed `volts_per_unit` in the agent's config."""

import math

import pytest

from edge.diagnosis.states import State
from edge.messages.command import AcceptCommand, ResetCommand
from harness.motor import OUTER, ROUGH, WITH_CURRENT, changed, feed, louder, phases, windows
from trainer.simulator import Rig

FACTORS = [0.1, 0.3, 3, 10]  # the new number over the old
CORRECTED = pytest.mark.parametrize("is_corrected", [True, False], ids=["corrected", "new gain"])


def adc(**volts_per_unit):
    inputs = {
        name: {"channel": channel, "volts_per_unit": volts, "zero_volts": 1}
        for channel, (name, volts) in enumerate(volts_per_unit.items())
    }
    return {"type": "ads7841", "inputs": inputs}


def after_change(site, recording, factor, is_corrected=True, **fields):
    gain_db = -20 * math.log10(factor) if is_corrected else 0
    return site.run([louder(w, gain_db) for w in recording], source=adc(x=factor), **fields)


@CORRECTED
@pytest.mark.parametrize("factor", FACTORS)
def test_a_healthy_machine_stays_healthy_and_its_wear_is_seen(site, factor, is_corrected):
    site.run(windows(15))
    healths = after_change(site, windows(20), factor, is_corrected)
    assert phases(healths) == ["transient", "healthy"]
    assert healths[-1].rise_db == pytest.approx(0, abs=1)
    healths = after_change(site, windows(3) + windows(9, ROUGH), factor, is_corrected)
    assert (healths[0].state, healths[-1].severity_level) == (State.HEALTHY, 2)


@CORRECTED
@pytest.mark.parametrize("factor", FACTORS)
def test_a_damaged_machine_keeps_its_alarm(site, factor, is_corrected):
    worn = windows(45, Rig(roughness=4))
    before = site.run(windows(12) + worn[:20])[-1]
    healths = after_change(site, worn, factor, is_corrected)
    assert {each.bearing_state_code for each in healths} == {2}
    assert healths[-1].rise_db == pytest.approx(before.rise_db, abs=1)


@CORRECTED
@pytest.mark.parametrize("factor", [0.1, 10])
def test_a_stopped_machine_decides_nothing(site, factor, is_corrected):
    site.run(windows(15))
    after_change(site, windows(20, supply_hz=0), factor, is_corrected)
    assert phases(after_change(site, windows(9), factor, is_corrected)) == ["transient", "healthy"]


def test_each_signal_is_decided_by_itself_and_the_load_moves_with_the_current(site):
    running = windows(15, machine=WITH_CURRENT)
    site.run(running, on=WITH_CURRENT, source=adc(x=1, i=1))
    scaled = [changed(each, lambda samples, _: samples / 20, "i") for each in running]
    healths = site.run(scaled, on=WITH_CURRENT, source=adc(x=5, i=20))
    assert phases(healths) == ["transient", "healthy"]


def test_a_model_s_baseline_is_shifted_too(site):
    fields = {"model": "model.spall", "baseline": "model"}
    site.run(windows(5), **fields)
    assert phases(after_change(site, windows(9), 0.1, **fields)) == ["transient", "healthy"]
    assert phases(after_change(site, windows(9), 0.1, **fields)) == ["healthy"]


def test_so_is_the_healthy_baseline_behind_an_accepted_warning(worn):
    with worn.start() as monitor:
        monitor.obey(AcceptCommand(sender="ann"))
        feed(monitor, windows(15, ROUGH))
    assert phases(after_change(worn, windows(20, ROUGH), 0.1)) == ["transient", "healthy"]
    assert phases(after_change(worn, windows(20, ROUGH), 0.1)) == ["healthy"]


def test_and_that_from_before_a_reset(site):
    with site.start() as monitor:
        feed(monitor, windows(12) + windows(20, OUTER))
        monitor.obey(ResetCommand(sender="ann"))
    assert phases(after_change(site, windows(25), 0.1)) == ["transient", "learning", "healthy"]
