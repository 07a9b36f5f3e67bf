"""The example flow in a real Node-RED."""

import json
import os
import shutil
import subprocess

from edge.diagnosis.states import State
from edge.window import DeviceStatus
from harness.broker import HOST, wait_until
from harness.samples import ROOT, health, publisher, publishing
from tests.publish.sparkplug_host import node_module


def test_the_node_red_flow_alarms_on_damage_and_on_silence(broker, subscriber, tmp_path):
    shutil.copy(ROOT / "examples/scada/node-red-flow.json", tmp_path / "flows.json")
    settings = {  # no editor, so it opens no port and fetches nothing
        "httpAdminRoot": False,
        "httpNodeRoot": False,
        "telemetry": {"enabled": False},
        "flowFile": "flows.json",
    }
    (tmp_path / "settings.js").write_text(f"module.exports = {json.dumps(settings)};")
    command = ["node", node_module("node-red") / "red.js", "--userDir", tmp_path]
    environment = os.environ | {"MQTT_HOST": HOST, "MQTT_PORT": str(broker.port)}

    def wait_for_level(name, level):
        wait_until(lambda: subscriber.payloads(f"plant/bearings/{name}")[-1:] == [level], level)

    subscriber.publish("spallwatch/dead/status", b"online", retain=True)  # its will never fired
    with subprocess.Popen(command, env=environment) as node_red:
        try:
            with publisher(broker, tmp_path) as agent:
                for value, level in [
                    (health(), b"ok"),
                    (health(State.STOPPED, bearing_state_code=0), b"not_judged"),
                    (health(State.SENSOR_FAULT, device_status=DeviceStatus(1)), b"sensor_fault"),
                    (health(device_status=DeviceStatus(4)), b"attention"),
                    (health(machine_state_code=2), b"alarm"),
                    (health(machine_state_code=0), b"ok"),
                    (health(State.STOPPED, machine_state_code=1), b"warning"),
                    (health(State.WARNING, machine_state_code=2), b"alarm"),
                    (health(State.WARNING), b"warning"),
                    (health(State.STOPPED, bearing_state_code=2), b"alarm"),
                ]:
                    with publishing(agent, value):
                        wait_for_level("pump", level)
                unsure = {"state_code": 15, "bearing_state_code": 0, "device_status": 0}
                subscriber.publish("spallwatch/fan/health", json.dumps(unsure))
                assert subscriber.wait_for("plant/bearings/fan")[0] == b"unsure"
                wait_for_level("pump", b"silent")  # though its status is still online
                wait_for_level("dead", b"silent")
        finally:
            node_red.kill()
