"""The targets for a machine with no recordings of faults."""

import pytest

from edge.diagnosis.states import State
from tests.diagnosis import days, rigs
from trainer.simulator import Rig


def test_four_real_rigs(data):
    hits, totals = rigs.tally(p for rig in rigs.RIGS for p in rigs.day_one(data / rig))
    share = {name: hits[name] / totals[name] for name in totals}
    assert share["found"] >= 0.94 and share["named"] >= 0.85 and share["wrong"] <= 0.03
    assert share["false"] == 0 and share["shaft"] <= 0.25 and share["shaft named"] <= 0.1


@pytest.mark.parametrize(("rig", "column"), rigs.HELD_OUT)
def test_a_held_out_speed_or_load_is_healthy(data, rig, column):
    assert {health.state for health in rigs.held_out(data / rig, column)} == {State.HEALTHY}


def test_a_real_run_to_failure(data):
    first, returns, named, hours, stopped = rigs.run_to_failure(rigs.day_one(data / "ims")).values()
    assert 525 <= first <= 545 and returns == 0 and named >= 90 and hours >= 12 and stopped == 982


def motor():
    return days.Motor(days.SETUPS[0], Rig(), every_s=1800)


def states(healths):
    return {health.state for health in healths if health.fault}


def test_a_simulated_healthy_day():
    assert states(days.healthy_day(motor())) == {State.HEALTHY}


@pytest.mark.parametrize("upset", [days.cavitation, days.regreasing])
def test_a_simulated_upset_warns_but_raises_no_alarm(upset):
    assert max(states(upset(motor(), 2.5))) is State.WARNING


def test_simulated_damage_with_no_lines_stays_through_new_speeds():
    assert states(days.damage_then_new_speeds(motor(), roughness=1)) == {State.WARNING}
