"""What `spallwatch watch` makes of the messages."""

import json
import re
import subprocess
import sys
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from edge.diagnosis.states import State
from edge.messages.health import CANNOT_START
from edge.messages.sparkplug.payload import REBIRTH, Metric, decode, encode
from edge.mqtt.config import MqttConfig
from edge.mqtt.link import Received
from edge.publish.publisher import Publisher
from edge.subscribe import subscriber as subscribers
from edge.subscribe.agent_view import Watcher
from edge.subscribe.decoder import sparkplug_topics
from harness.broker import HOST, PATIENCE_S, Subscriber, free_port, wait_until
from harness.rig import SPALLWATCH
from harness.samples import HEALTH, INFO, STATE, STATUS, health, publisher, publishing
from harness.served import births, component_values, death, message, sparkplug
from spallwatch.cli.watch import agent_rows, agent_table


class Watch:
    """What `watch` makes of messages, with no broker."""

    def __init__(self):
        self.watcher = Watcher(MqttConfig(), "watch", [], asks_for_births=True)

    def hear(self, topic, content, *, retained=False):
        """Gives the topics of its Rebirth requests."""
        payload = content if isinstance(content, bytes) else json.dumps(content).encode()
        return [each for each, _ in self.watcher._take([Received(topic, payload, retained)])]

    def hear_births(self, value=None, bd_seq=0, **values):
        assert not any(self.hear(*each) for each in births(message(value), bd_seq, **values))

    def wait(self, seconds):
        for agent in self.watcher.agents.values():
            agent.heard_at -= seconds

    def values(self, *keys):
        return [tuple(row[key] for key in keys) for row in agent_rows(self.watcher.agents)]

    def styles(self):
        columns = agent_table(self.watcher.agents, "").columns
        return [cell.style for column in columns for cell in column.cells if cell.style]

    def lines(self):
        console = Console(width=200)
        with console.capture() as capture:
            console.print(agent_table(self.watcher.agents, "caption"))
        return [" ".join(line.split()) for line in capture.get().splitlines()[1:-1]]


@pytest.fixture
def watch():
    return Watch()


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
        r"fan healthy healthy 1480 0 normal [bold]as is[/] \x1b[2J",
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


def test_agents_are_sorted_by_urgency(watch):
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
        watch.hear(f"spallwatch/{name}/health", message(**values))
    assert watch.values("agent", "urgency") == [each[:2] for each in expected]
    watch.wait(9)
    assert ("ok",) not in watch.values("urgency")


def test_an_alarm_stands_through_a_failed_start(watch):
    watch.hear(HEALTH, message(health(State.ALARM), seq=9))
    watch.hear(HEALTH, message(health(State.SENSOR_FAULT, reason=f"{CANNOT_START}: no device")))
    assert watch.values("urgency", "state_code") == [("alarm", State.SENSOR_FAULT.code)]


def test_an_alarm_that_rose_in_an_outage_shows_before_the_next_window(watch):
    watch.hear(HEALTH, message())
    watch.hear(STATE, {"bearing_state_code": 0, "machine_state_code": 0})
    assert watch.values("urgency", "presence") == [("ok", "online")]
    watch.hear(STATUS, b"offline")
    watch.hear(STATE, {"bearing_state_code": 2, "machine_state_code": 0})
    watch.hear(STATUS, b"online")
    assert (watch.values("urgency"), "green" in watch.styles()) == ([("alarm",)], False)


def test_silence_is_timed_by_the_stated_interval(watch):
    watch.hear(INFO, {"interval_s": 60}, retained=True)
    watch.hear(HEALTH, message())
    watch.hear_births(**{"Agent/info": '{"interval_s": 60}'})
    watch.wait(170)
    assert watch.values("presence") == [("online",)] * 2
    watch.wait(11)
    assert watch.values("presence") == [("silent",)] * 2


def test_a_listener_subscribes_again_after_a_restart_of_the_broker(broker):
    def hears(payload):
        with Subscriber(broker) as other:
            other.publish("rpm", payload, retain=True)
        heard.clear()
        assert listener.listen(lambda: heard, PATIENCE_S)
        return [each.payload for each in heard] == [payload]

    config, heard, problems = MqttConfig(**broker.settings), [], []
    listener = subscribers.Subscriber(config, "listener", ["rpm"], heard.extend, problems.append)
    with closing(listener):
        assert hears(b"1")
        broker.stop()
        broker.start()
        assert hears(b"2")
    assert [each is None for each in problems] == [True, False, True]


def test_watch_explains_what_is_wrong(spallwatch):
    for arguments, cause in [(free_port(), "cannot connect"), (70000, "--port: ")]:
        result = spallwatch("watch", "--host", HOST, "--port", arguments)
        assert result.returncode != 0
        assert cause in result.stderr
        assert "Traceback" not in result.stderr


def test_a_silent_agent_is_never_shown_as_healthy(watch):
    watch.hear(STATUS, b"online", retained=True)
    assert watch.lines() == ["pump waiting"]
    watch.hear(HEALTH, message(rpm=900.0))
    assert watch.values("presence", "state_code", "rpm") == [("online", 0, 900)]
    watch.wait(8)
    assert watch.values("presence", "state_code", "rpm") == [("silent", None, None)]
    assert "green" not in watch.styles()
    assert re.match(r"pump silent \d+ s", watch.lines()[0])


@pytest.mark.parametrize(("state", "greens"), [("healthy", 3), ("unsure", 0), ("stopped", 0)])
def test_only_a_present_healthy_is_green(watch, state, greens):
    watch.hear(HEALTH, message(state=state))
    assert watch.styles().count("green") == greens


@pytest.mark.parametrize(
    ("code", "styles", "shown"),
    [
        (0, ["green"] * 3, "healthy"),
        (1, ["yellow"], "warning (imbalance)"),
        (2, ["bold red"], "alarm (imbalance)"),
        (None, [], ""),
    ],
)
def test_green_needs_a_sound_machine_too(watch, code, styles, shown):
    watch.hear(HEALTH, message(machine_state_code=code, machine_fault_code=1))
    assert watch.styles() == styles
    watch.wait(9)
    assert watch.lines()[0].endswith(f" s healthy {shown}".rstrip())


@pytest.mark.parametrize(("number", "seq"), [(3, 1), (2, 257)], ids=["count", "wrapped count"])
@pytest.mark.parametrize("reconnects", [False, True])
def test_changes_missed_in_a_gap_never_leave_a_node_shown_as_healthy(
    watch, number, seq, reconnects
):
    watch.hear_births()
    assert "green" in watch.styles()
    if reconnects:
        watch.watcher._on_link(None)
        assert "green" not in watch.styles()
    for later, requests in enumerate([["spBv1.0/g/NCMD/a"], []]):
        assert watch.hear(*sparkplug("NDATA", number + later, {"seq": seq + later})) == requests
        assert watch.values("urgency", "presence", "state_code") == [("unknown", "waiting", None)]
        assert "green" not in watch.styles()
    watch.hear_births(health(State.ALARM))
    assert watch.values("urgency", "presence", "state_code") == [("alarm", "online", 2)]


def test_only_the_death_of_the_latest_birth_counts(watch):
    watch.hear_births(bd_seq=4)
    watch.hear_births(bd_seq=5)
    watch.hear(*death(4))
    assert watch.values("urgency", "presence") == [("ok", "online")]
    assert watch.hear(*sparkplug("NDATA", 2, {"seq": 1})) == []
    watch.hear(*death(5))
    assert watch.values("urgency", "presence") == [("unknown", "offline")]


def test_watch_asks_the_broker_for_a_birth_after_a_gap(broker, subscriber):
    def is_asked():
        for each in [*births(message()), sparkplug("NDATA", 3, {"seq": 1})]:
            subscriber.publish(*each)
        time.sleep(0.2)
        return subscriber.payloads("spBv1.0/g/NCMD/a")

    command = [*SPALLWATCH, "watch", "--host", HOST, "--port", str(broker.port), "--json"]
    with subprocess.Popen([*command, "--seconds", "600"], stdout=subprocess.PIPE) as process:
        try:
            wait_until(is_asked)  # the first tries come before it has subscribed
        finally:
            process.terminate()
        row = json.loads(process.communicate(timeout=PATIENCE_S)[0])
    assert decode(subscriber.payloads("spBv1.0/g/NCMD/a")[0]).live == {REBIRTH: True}
    assert (row["urgency"], row["state"], process.returncode) == ("unknown", None, 3)


def test_a_node_with_very_many_components_is_shown(watch):
    values = {k: v for n in range(40) for k, v in component_values(f"b{n}").items()}
    watch.hear_births(health(State.ALARM), **values, **{"Agent/info": '{"boot_id": "one"}'})
    assert watch.hear(*sparkplug("NDATA", 2, {"seq": 1, "Components/b39/state_code": 1})) == []
    assert watch.values("urgency", "presence") == [("alarm", "online")]
    assert watch.watcher.agents["g/a"].info == {"boot_id": "one"}  # which `send` waits for


def test_other_makers_nodes_are_left_alone(watch):
    assert watch.hear("spBv1.0/plant/NDATA/tank", encode([Metric("Level", float, 1.0, 0)], 5)) == []
    assert watch.lines() == []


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
    st.sampled_from([HEALTH, STATUS, STATE, INFO, *sparkplug_topics("x", "x")]),
    st.binary()
    | st.dictionaries(KEYS, ANY_VALUE)
    | st.dictionaries(KEYS, ANY_VALUE, max_size=1).map(lambda odd: message() | odd),
)
def test_no_message_breaks_the_table(topic, content):
    watch = Watch()
    watch.hear(topic, content)
    assert "\x1b" not in "".join(watch.lines())
    json.dumps(agent_rows(watch.watcher.agents), allow_nan=False)
