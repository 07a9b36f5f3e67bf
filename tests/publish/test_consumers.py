"""Those who read the messages: `spallwatch watch`, and the example flow in a real Node-RED."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from edge.subscribe.table import AgentTable
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from edge.diagnosis.states import State
from edge.messages.health import CANNOT_START
from edge.messages.sparkplug.payload import Metric, encode
from edge.mqtt.config import MqttConfig
from edge.mqtt.link import Received
from edge.publish.publisher import Publisher
from edge.subscribe.subscriber import Listener
from edge.window import DeviceStatus
from harness.broker import HOST, PATIENCE_S, Subscriber, free_port, wait_until
from harness.samples import HEALTH, ROOT, STATUS, health, publisher, publishing
from tests.publish.sparkplug_host import node_module


def lines(agents, now):
    console = Console(width=200)
    with console.capture() as capture:
        console.print(agents.table(now, "caption"))
    return [" ".join(line.split()) for line in capture.get().splitlines()[1:-1]]


def test_watch_shows_agents_of_both_formats(broker, subscriber, tmp_path):
    def agent(name, **settings):
        return Publisher(MqttConfig(**broker.settings, **settings), name, tmp_path / name)

    with agent("gone") as gone:
        gone.publish(health(State.WARNING), 0)
    with (
        agent("fan") as fan,
        agent("mill", format="sparkplug") as mill,
        publishing(fan, health(reason="[bold]as is[/] \x1b[2J", rpm=1480)),
        publishing(mill, health(State.ALARM, fault="cage")),
    ):
        subscriber.wait_for("spBv1.0/spallwatch/NBIRTH/mill")  # before watch can see it
        command = [
            sys.executable,
            "-m",
            "spallwatch",
            "watch",
            "--host",
            HOST,
            "--port",
            broker.port,
        ]
        with subprocess.Popen(map(str, command), stdout=subprocess.PIPE, text=True) as process:
            try:
                subscriber.wait_for("spBv1.0/spallwatch/NBIRTH/mill", 2)
                seen = len(subscriber.payloads("spallwatch/fan/health"))
                subscriber.wait_for("spallwatch/fan/health", seen + 20)  # several refreshes
            finally:
                process.terminate()
            output = process.communicate(timeout=PATIENCE_S)[0]
    assert process.returncode == 0
    assert [" ".join(line.split()) for line in output.splitlines()[1:4]] == [
        "spallwatch/mill alarm alarm cage 0 normal as the baseline",
        "gone offline warning outer_race",
        "fan healthy healthy 1480 0 normal [bold]as is[/] [2J",
    ]
    assert len(subscriber.payloads("spBv1.0/+/NCMD/+")) == 1


def test_watch_takes_the_broker_from_a_config(broker, subscriber, tmp_path, spallwatch):
    subscriber.publish("site/a/pump/status", b"offline", retain=True)
    config = {
        "id": "pump",
        "machine": "machine.yaml",
        "source": {"type": "replay", "manifest": "all.csv"},
        "mqtt": broker.settings | {"topic_prefix": "site/a"},
    }
    (tmp_path / "agent.yaml").write_text(json.dumps(config))
    result = spallwatch("watch", tmp_path / "agent.yaml", "--seconds", 1.5)
    assert result.stdout.splitlines()[1].split() == ["pump", "offline"]
    assert result.returncode == 3


def test_watch_gives_scripts_json_and_the_worst_as_its_exit_code(broker, tmp_path, spallwatch):
    with Publisher(MqttConfig(**broker.settings), "zinc", tmp_path / "zinc") as gone:
        gone.publish(health(State.ALARM, rpm=900), 0)
    with publisher(broker, tmp_path) as agent, publishing(agent, health(rpm=1480)):
        result = spallwatch("watch", "--host", HOST, "--port", broker.port, "--json")
    keys = "agent", "urgency", "presence", "state", "bearing_state_code", "rpm"
    assert [[json.loads(line)[key] for key in keys] for line in result.stdout.splitlines()] == [
        ["zinc", "alarm", "offline", None, 2, None],
        ["pump", "ok", "online", "healthy", 0, 1480],
    ]
    assert result.returncode == 5


def test_agents_are_sorted_by_urgency():
    agents = AgentTable("spallwatch")
    expected = [
        ("g", "alarm", {"state": "healthy", "machine_state_code": 2, "trend": "worsening_fast"}),
        ("f", "alarm", {"state": "stopped", "bearing_state_code": 2}),
        ("e", "warning", {"state": "warning", "bearing_state_code": 1}),
        ("c", "unknown", {"state": "healthy", "device_status": 4}),
        ("d", "unknown", {"state": "unsure"}),
        ("a", "ok", {"state": "healthy"}),
        ("b", "ok", {"state": "stopped"}),
    ]
    for name, _, values in sorted(expected):
        payload = json.dumps({"seq": 0} | values).encode()
        agents.note(Received(f"spallwatch/{name}/health", payload, False), 0)
    assert [(row["agent"], row["urgency"]) for row in agents.rows(1)] == [e[:2] for e in expected]
    assert "ok" not in [row["urgency"] for row in agents.rows(9)]


def test_an_alarm_stands_through_a_failed_start():
    agents = AgentTable("spallwatch")
    failed = {"seq": 0, "reason": f"{CANNOT_START}: no device", "bearing_state_code": None}
    for values in ({"seq": 9, "state": "alarm", "bearing_state_code": 2}, failed):
        agents.note(Received(HEALTH, json.dumps(values).encode(), False), 0)
    assert agents.rows(1)[0]["urgency"] == "alarm"


def test_silence_is_timed_by_the_stated_interval():
    agents = AgentTable("spallwatch")
    agents.note(Received("spallwatch/pump/info", b'{"interval_s": 60}', True), 0)
    agents.note(Received(HEALTH, b'{"seq": 1, "state": "healthy"}', False), 0)
    birth = [Metric("Agent/info", str, '{"interval_s": 60}', 0), Metric("state", str, "healthy", 0)]
    birth += [Metric(name, int, 0, 0) for name in ("seq", "ts")]
    agents.note(Received("spBv1.0/plant/NBIRTH/fan", encode(birth, 0), False), 0)
    assert [row["presence"] for row in agents.rows(179)] == ["online"] * 2
    assert [row["presence"] for row in agents.rows(181)] == ["silent"] * 2


def test_a_listener_subscribes_again_after_a_restart_of_the_broker(broker):
    def hears(payload):
        with Subscriber(broker) as other:
            other.publish("rpm", payload, retain=True)
        return wait_until(lambda: [each.payload for each in listener.listen(0.1)]) == [payload]

    with closing(Listener(MqttConfig(**broker.settings), "listener", ["rpm"])) as listener:
        assert hears(b"1")
        broker.stop()
        broker.start()
        assert (list(listener.listen(PATIENCE_S)), listener.link) == ([], None)
        assert hears(b"2")


def test_watch_explains_what_is_wrong(spallwatch):
    for arguments, cause in [(free_port(), "cannot connect"), (70000, "--port: ")]:
        result = spallwatch("watch", "--host", HOST, "--port", arguments)
        assert result.returncode != 0
        assert cause in result.stderr
        assert "Traceback" not in result.stderr


def test_a_silent_agent_is_never_shown_as_healthy():
    agents = AgentTable("spallwatch")
    agents.note(Received(STATUS, b"online", True), 0)
    assert lines(agents, 1) == ["pump waiting"]
    agents.note(Received(HEALTH, b'{"seq": 1, "state": "healthy", "rpm": 900.0}', False), 1)
    assert lines(agents, 2) == ["pump healthy 900"]
    assert lines(agents, 9) == ["pump silent 8 s"]


@pytest.mark.parametrize(("state", "greens"), [("healthy", 2), ("unsure", 0), ("stopped", 0)])
def test_only_a_present_healthy_is_green(state, greens):
    agents = AgentTable("spallwatch")
    message = {"seq": 1, "state": state, "bearing_state_code": 0}
    agents.note(Received(HEALTH, json.dumps(message).encode(), False), 0)
    cells = [cell for column in agents.table(0, "").columns for cell in column.cells]
    assert [cell.style for cell in cells].count("green") == greens


@pytest.mark.parametrize(
    ("code", "styles", "shown"),
    [
        (0, ["green"] * 3, "sound"),
        (1, ["yellow"], "warning (imbalance)"),
        (2, ["bold red"], "alarm (imbalance)"),
        (None, [], ""),
    ],
)
def test_green_needs_a_sound_machine_too(code, styles, shown):
    agents = AgentTable("spallwatch")
    held = {"bearing_state_code": 0, "machine_state_code": code, "machine_fault_code": 1}
    agents.note(
        Received(HEALTH, json.dumps({"seq": 1, "state": "healthy"} | held).encode(), False), 0
    )
    cells = [cell for column in agents.table(0, "").columns for cell in column.cells]
    assert [cell.style for cell in cells if cell.style] == styles
    assert lines(agents, 9) == [f"pump silent 9 s healthy {shown}".strip()]


def test_changes_missed_in_a_gap_never_leave_a_node_shown_as_healthy():
    def message(kind, **values):
        metrics = [Metric(name, type(value), value, 0) for name, value in values.items()]
        return Received(f"spBv1.0/plant/{kind}/pump", encode(metrics, 0), False)

    agents = AgentTable("spallwatch")
    assert agents.note(message("NBIRTH", seq=0, ts=0, state="healthy"), 0) is None
    agents.note_gap()  # in which the state became alarm
    assert agents.note(message("NDATA", seq=2, ts=2), 2)[0] == "spBv1.0/plant/NCMD/pump"
    assert lines(agents, 2) == ["plant/pump waiting"]
    assert agents.note(message("NDATA", seq=3, ts=3), 3) is None
    agents.note(message("NBIRTH", seq=3, ts=3, state="alarm"), 3)
    assert lines(agents, 3) == ["plant/pump alarm"]


def test_other_makers_nodes_are_left_alone():
    agents, payload = AgentTable("spallwatch"), encode([Metric("Level", float, 1.0, 0)], 5)
    assert agents.note(Received("spBv1.0/plant/NDATA/tank", payload, False), 0) is None
    assert lines(agents, 0) == []


ANY_VALUE = st.none() | st.floats() | st.integers() | st.text() | st.lists(st.integers())
KEYS = st.sampled_from(
    [
        "seq",
        "state",
        "bearing_state_code",
        "device_status",
        "rpm",
        "reason",
        "fault",
        "bearing",
        "machine_state_code",
        "machine_fault_code",
    ]
)


@given(
    st.sampled_from(AgentTable("spallwatch").topics),
    st.binary() | st.dictionaries(KEYS, ANY_VALUE).map(lambda d: json.dumps(d).encode()),
)
def test_no_message_breaks_the_table(topic, payload):
    agents = AgentTable("spallwatch")
    agents.note(Received(topic.replace("+", "x"), payload, False), 0)
    assert "\x1b" not in "".join(lines(agents, 0))
    json.dumps(agents.rows(0), allow_nan=False)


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
