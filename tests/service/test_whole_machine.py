"""A simulated motor with two bearings, whose rotor goes out of balance, through `run`."""

import json

import pytest

from harness import rig
from harness.motor import VIBRATION, machine, windows
from harness.samples import STATE, assert_fits_schema, retained
from tests.publish.proxy import Proxy
from tests.publish.sparkplug_host import audit, rows
from tests.publish.test_components import metrics, on_broker
from tests.service.site import FAST
from trainer.simulator import Rig

ENDS = [
    {"name": "drive end", "model": "6205", "signals": ["x"]},
    {"name": "fan/end", "model": "6209", "signals": ["y"]},
]
MOTOR = machine(VIBRATION, VIBRATION | {"name": "y"}, bearing=ENDS)
NOTICE = "6209 is not in the catalogue"


@pytest.fixture
def configure(site):
    life = windows(30, machine=MOTOR) + windows(25, Rig(imbalance=1), MOTOR)
    for window in life:
        rig.add_recording(site.folder / "life.csv", MOTOR, window)

    def write(motor=MOTOR, **settings):
        source = {"type": "replay", "manifest": "life.csv", "pace": FAST}
        own = {"machine": str(rig.write_machine(site.folder, motor)), "baseline": "local"}
        site.configure(source, model=None, **own | settings)

    return write


def test_in_json(site, configure):
    configure()
    run = site.finish("run")
    assert run.returncode == 0, run.log()
    last = site.health(55)[-1]
    assert_fits_schema(last)
    assert (last["bearing_state_code"], last["machine_fault"]) == (0, "imbalance")
    state = json.loads(retained(site.broker, STATE))
    assert state["machine_state_code"] == last["machine_state_code"] > 0
    parts = {each["name"]: each for each in on_broker(site.broker).values()}
    assert {name: (each["held_state_code"], each["fault"]) for name, each in parts.items()} == {
        "drive end": (0, "none"),
        "fan/end": (0, "none"),
        "motor": (last["machine_state_code"], "imbalance"),
    }
    signals = {name: [one["signal"] for one in each["levels"]] for name, each in parts.items()}
    assert signals == {"drive end": ["x"], "fan/end": ["y"], "motor": ["x", "y"]}
    assert {each["ts"] for each in parts.values()} == {last["ts"]}
    assert run.log().count(NOTICE) == 1
    assert "(imbalance), bearings healthy" in run.log()
    assert list((site.folder / "state/playback/kept").glob("*-machine_*.npz"))
    (line,) = (each for each in site.finish("check").output.splitlines() if NOTICE in each)
    assert line.startswith("ok ")

    configure(machine(*MOTOR.signals, bearing=[ENDS[0], ENDS[1] | {"name": "fan"}]))
    assert site.finish("run").returncode == 0
    assert on_broker(site.broker).keys() == {"drive end", "fan", "motor"}

    (site.folder / "life.csv").write_text("file\nmissing.npz\n")
    assert site.finish("run").returncode != 0
    motor = on_broker(site.broker)["motor"]
    assert (motor["state"], motor["fault"]) == ("sensor_fault", "imbalance")


def test_in_sparkplug(site, configure):
    with Proxy(site.broker) as proxy:
        configure(mqtt=proxy.settings | {"format": "sparkplug"})
        assert site.finish("run").returncode == 0
    (connection,) = audit(proxy.streams)
    last, held = rows([connection], historical=False)[54], metrics(connection)
    assert (last["bearing_state_code"], last["machine_fault"]) == (0, "imbalance")
    assert held["motor/held_state_code"] == last["machine_state_code"] > 0
    assert (held["motor/fault"], held["drive end/fault"]) == ("imbalance", "none")
    assert held["drive end/levels/x/rms"] > 0
    assert connection.kinds.count("NBIRTH") == 1
