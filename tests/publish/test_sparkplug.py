import json
import time
from unittest.mock import Mock

import pytest

from edge.diagnosis.states import State
from edge.messages.health import health_message
from edge.messages.sparkplug.payload import decode
from edge.mqtt.config import MqttConfig
from edge.publish.sparkplug_session import SparkplugSession
from edge.storage.store import Store
from edge.window import DeviceStatus
from harness.broker import PATIENCE_S, Broker, wait_until
from harness.samples import START_MS, child, full_health, health, publish, publisher, wait_for_log
from tests.publish.sparkplug_host import audit, command, rows
from tests.publish.test_clock import make_store_newer
from tests.publish.test_outbox import snapshot

NBIRTH, NDATA, NDEATH, NCMD = (
    f"spBv1.0/spallwatch/{kind}/pump" for kind in ("NBIRTH", "NDATA", "NDEATH", "NCMD")
)
HOST_STATE = "spBv1.0/STATE/scada"


def node(endpoint, state_dir, **settings):
    return publisher(endpoint, state_dir, format="sparkplug", **settings)


def expected(agent, seqs, make, synced):
    return {
        seq: health_message(
            make(seq),
            agent_id="pump",
            boot_id=agent.boot_id,
            seq=seq,
            ts=START_MS + 1000 * seq,
            clock_synced=synced,
        )
        for seq in seqs
    }


@pytest.fixture(autouse=True)
def synced_clock(monkeypatch, tmp_path):
    monkeypatch.setattr("edge.storage.clock.SYNCED_FLAG", tmp_path)


def varied(seq):
    return full_health(seq) if seq % 7 else health(reason="Lager überhitzt", rpm=0)


def dead_sensor(_):
    return health(State.SENSOR_FAULT, device_status=DeviceStatus.FAILURE, bearing_state_code=2)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_tahu_reads_back_every_value(proxy, subscriber, tmp_path, protocol):
    with node(proxy, tmp_path, protocol=protocol) as agent:
        publish(agent, range(200), varied)  # enough for seq to wrap
        assert agent.wait_until_delivered(PATIENCE_S)
    subscriber.wait_for(NDEATH, 2 if protocol == "5" else 1)
    (connection,) = audit(proxy.streams)
    assert rows([connection], historical=False) == expected(agent, range(200), varied, 1)
    assert rows([connection], historical=True) == {}
    node_birth, device_birth = connection.messages[:2]
    assert device_birth.metrics["velocity_mm_s"]["properties"]["engUnit"]["value"] == "mm/s"
    assert device_birth.metrics["velocity_mm_s"]["type"] == "Double"
    assert json.loads(node_birth.metrics["Agent/info"]["value"])["state_codes"]["alarm"] == 2
    assert connection.kinds[-1] == "NDEATH"
    assert len(subscriber.payloads(NDATA)) == connection.kinds.count("NDATA")


def test_no_live_value_is_older_than_the_death_or_the_value_before_it(proxy, subscriber, tmp_path):
    def now_ms():
        return time.time_ns() // 1_000_000

    with node(proxy, tmp_path, keepalive_s=1) as agent:
        agent.publish(varied(0), now_ms() - 1000)
        assert agent.wait_until_delivered(PATIENCE_S)
        proxy.cut()
        agent.publish(varied(1), now_ms() - 1000)
        subscriber.wait_for(NDEATH)
        assert agent.wait_until_delivered(PATIENCE_S)
        agent.publish(varied(2), now_ms() - 5000)  # it began before the birth
        agent.publish(varied(3), 1)  # of a recording
        agent.publish(varied(4), last_ms := now_ms() + 5000)
    first, second = audit(proxy.streams)
    assert rows([first, second], historical=False).keys() == set(range(5))
    for birth in second.messages[:2]:
        (stamp,) = {metric["timestamp"] for metric in birth.metrics.values()}
        assert second.will.payload["timestamp"] <= stamp <= birth.payload["timestamp"]
    live = [m.metrics["seq"] for m in second.messages if "seq" in m.metrics]
    stamps = [metric["timestamp"] for metric in live if not metric.get("isHistorical")]
    assert (len(stamps), stamps[-1]) == (4, last_ms)
    assert stamps == sorted(set(stamps))


def test_a_dead_sensor_kills_the_device_but_the_node_says_why(proxy, tmp_path):
    with node(proxy, tmp_path) as agent:
        publish(agent, [0])
        publish(agent, [1, 2], dead_sensor)
        publish(agent, [3])
        assert agent.wait_until_delivered(PATIENCE_S)
    (connection,) = audit(proxy.streams)
    assert " ".join(connection.kinds) == (
        "NBIRTH DBIRTH DDATA NDATA DDEATH NDATA NDATA DBIRTH NDEATH"
    )
    live = rows([connection], historical=False)
    assert (live[2]["state"], live[2]["bearing_state_code"]) == ("sensor_fault", 2)
    assert live[3]["rpm"] == 3


def test_rebirth_is_the_only_command(proxy, subscriber, tmp_path, prompt_info):
    rebirth = command("Node Control/Rebirth", True)
    subscriber.publish(NCMD, rebirth, retain=True)  # a leftover, not a request
    with node(proxy, tmp_path) as agent:
        publish(agent, range(3))
        assert agent.wait_until_delivered(PATIENCE_S)
        for ignored in (
            command("Node Control/Reboot", True),
            command("Node Control/Rebirth", False),
            b"\xff" * 20,
            rebirth[:-3],
            rebirth * 10_000,
        ):
            subscriber.publish(NCMD, ignored)
        subscriber.publish(NCMD, rebirth)
        subscriber.wait_for(NBIRTH, 2)
        publish(agent, [3])
    (connection,) = audit(proxy.streams)
    _, again = (message for message in connection.messages if message.kind == "NBIRTH")
    assert again.metrics["seq"]["value"] == 2, "operational-behavior-data-commands-rebirth-action-2"
    assert connection.kinds.count("DBIRTH") == 2
    counts = [m.metrics.get("Agent/ignored_messages") for m in connection.messages]
    assert [count["value"] for count in counts if count][-1] == 6


def test_what_a_dead_link_swallowed_is_replayed_as_historical(proxy, tmp_path):
    with node(proxy, tmp_path, keepalive_s=1) as agent:
        publish(agent, range(5), varied)
        assert agent.wait_until_delivered(PATIENCE_S)
        proxy.cut()
        publish(agent, range(5, 60), varied)
        publish(agent, [60], dead_sensor)
        assert agent.wait_until_delivered(PATIENCE_S)
    connections = audit(proxy.streams)
    late = expected(agent, range(5, 60), varied, 1) | expected(agent, [60], dead_sensor, 1)
    assert rows(connections, historical=True) == late
    assert list(rows(connections, historical=True)) == list(range(5, 61))
    assert rows(connections[1:], historical=False)[60]["state"] == "sensor_fault"
    replayed = [m.metrics["ts"] for m in connections[1].messages[1:] if "ts" in m.metrics]
    assert all(metric["timestamp"] == metric["value"] for metric in replayed)


def test_bd_seq_counts_connects_over_crashes_and_wraps(broker, proxy, subscriber, tmp_path, caplog):
    Store(tmp_path).remember("bd_seq", 254)
    with child(proxy, tmp_path, format="sparkplug"):
        subscriber.wait_for(NBIRTH)
    subscriber.wait_for(NDEATH)
    with node(proxy, tmp_path, tls=True):  # fails before CONNECT, so it must not count
        wait_for_log(caplog, "TLS handshake failed")
    with node(proxy, tmp_path) as agent:
        publish(agent, range(2))
    streams = [stream for stream in proxy.streams if not stream.startswith(b"\x16")]
    crashed, clean = audit(streams, first_bd_seq=255)
    assert subscriber.payloads(NDEATH)[0] == crashed.will.raw
    assert clean.will.metrics["bdSeq"]["value"] == 0


def test_it_follows_the_primary_host(proxy, subscriber, tmp_path):
    def announce(online, timestamp):
        state = json.dumps({"online": online, "timestamp": timestamp})
        subscriber.publish(HOST_STATE, state, retain=True)

    rule = "message-flow-edge-node-birth-publish-phid-"
    announce(False, 100)
    settings = {"group": "plant", "node": "p7", "primary_host": "scada"}
    with node(proxy, tmp_path, sparkplug=settings) as agent:
        publish(agent, range(3))
        wait_until(lambda: proxy.streams and HOST_STATE.encode() in proxy.streams[0])
        subscriber.publish("spBv1.0/STATE/other", '{"online": true, "timestamp": 200}')
        for malformed in (b"ONLINE", b"[]", b'{"online": "true", "timestamp": 200}'):
            subscriber.publish(HOST_STATE, malformed)
        announce(True, 99)
        assert not agent.wait_until_connected(0.5), rule + "wait-id, -online and -timestamp"
        assert subscriber.payloads("spBv1.0/plant/#") == [], rule + "wait"
        announce(True, 200)
        assert agent.wait_until_delivered(PATIENCE_S)
        announce(False, 199)
        announce(True, 200)
        publish(agent, [3])
        assert agent.wait_until_delivered(PATIENCE_S)
        rule_for_old = "operational-behavior-edge-node-termination-host-offline-timestamp"
        assert len(proxy.streams) == 1, rule_for_old
        announce(False, 200)
        subscriber.wait_for("spBv1.0/plant/NDEATH/p7")
        publish(agent, [4, 5])
        wait_until(lambda: len(proxy.streams) == 2)
        announce(True, 300)
        assert agent.wait_until_delivered(PATIENCE_S)
    first, second = audit(proxy.streams, "plant", "p7")
    assert first.kinds[-1] == "NDEATH", rule + "offline"
    assert second.messages[0].metrics["Agent/ignored_messages"]["value"] == 3
    # The host may have been dead for a while before the broker said so.
    assert set(rows([second], historical=True)) == set(range(6))


def test_what_a_dead_host_missed_is_kept_over_a_long_backlog_and_a_lost_link(tmp_path):
    config = MqttConfig(format="sparkplug", sparkplug={"primary_host": "scada"})
    session, link = (
        SparkplugSession(config, "pump", Store(tmp_path), Mock(), None),
        Mock(version="5"),
    )
    backlog = [b'{"boot_id": "a", "seq": %d, "ts": 0}' % seq for seq in range(10_500)]
    session.open(link)
    session.handlers[HOST_STATE](b'{"online": true, "timestamp": 1}', True)
    link.publish_unanswered = lambda *_: None
    session.send(backlog, is_live=False)
    session.open(link)  # the link was lost, and the host's death with it
    assert list(session.take_missed()) == []
    session.handlers[HOST_STATE](b'{"online": false, "timestamp": 1}', True)
    assert list(session.take_missed()) == backlog
    assert list(session.take_missed()) == []


def next_bd_seq(folder):
    session = SparkplugSession(MqttConfig(format="sparkplug"), "pump", Store(folder), Mock(), None)
    return decode(session.will().payload).live["bdSeq"]


@pytest.mark.parametrize(
    ("content", "first"), [('{"format": 1, "bd_seq": 7}', 8), ("", 0), ("[1]", 0)]
)
def test_an_earlier_releases_bd_seq_goes_on_or_starts_over(tmp_path, content, first):
    (tmp_path / "sparkplug.json").write_text(content)
    assert [next_bd_seq(tmp_path), next_bd_seq(tmp_path)] == [first, first + 1]


def test_an_unusable_bd_seq_starts_the_count_over(tmp_path):
    Store(tmp_path).remember("bd_seq", [1])
    assert [next_bd_seq(tmp_path), next_bd_seq(tmp_path)] == [0, 1]


def test_a_newer_store_is_left_alone_and_the_count_starts_over(tmp_path, caplog):
    Store(tmp_path).remember("bd_seq", 7)
    before = make_store_newer(tmp_path)
    assert next_bd_seq(tmp_path) == 0
    assert "newer" in caplog.text
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("access", ["read", "readwrite"])
def test_a_denied_birth_is_named(tmp_path, caplog, monkeypatch, access):
    (rules := tmp_path / "acl").write_text(f"topic {access} spBv1.0/#\n")
    with Broker(tmp_path, f"acl_file {rules}") as broker, node(broker, tmp_path) as agent:
        for seq in range(4):
            if seq == 2:  # by now an echo has had a whole round trip
                monkeypatch.setattr("edge.publish.sparkplug_session.ECHO_TIMEOUT_S", 0)
            publish(agent, [seq])
            assert agent.wait_until_delivered(PATIENCE_S)
    assert caplog.text.count(f"denied the topic {NBIRTH}") == (access == "read")
