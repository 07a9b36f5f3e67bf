"""Nothing is lost, and the retained topics tell the truth, whatever the broker or link does."""

import json
import socket
import threading

import pytest

from edge.diagnosis.states import State
from harness.broker import PATIENCE_S, Broker, Subscriber, wait_until
from harness.samples import (
    HEALTH,
    HISTORY,
    INFO,
    START_MS,
    STATE,
    STATUS,
    child,
    health,
    publish,
    publisher,
    retained,
    seqs,
    wait_for_every_seq,
    wait_for_log,
)

both_versions = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


@both_versions
def test_a_burst_at_the_start_is_all_live_and_in_order(broker, subscriber, tmp_path, protocol):
    with publisher(broker, tmp_path, protocol=protocol) as agent:
        publish(agent, range(1500))
        assert agent.wait_until_delivered(PATIENCE_S)
    subscriber.wait_for(STATUS, 2)
    assert seqs(subscriber, HEALTH) == list(range(1500))
    assert seqs(subscriber, HISTORY) == []
    flags = {(m.topic, m.qos, m.retained) for m in subscriber.messages}
    assert flags == {(HEALTH, 1, False), (STATE, 1, True), (STATUS, 1, True), (INFO, 1, True)}


def test_messages_made_during_a_slow_first_connection_are_live(proxy, subscriber, tmp_path):
    proxy.passing.clear()
    with publisher(proxy, tmp_path) as agent:
        publish(agent, range(5))
        assert not agent.wait_until_delivered(0.3)
        proxy.passing.set()
    subscriber.wait_for(STATUS, 2)
    assert seqs(subscriber, HEALTH) == list(range(5))


def test_broker_absent_at_the_start(broker, proxy, tmp_path, caplog):
    broker.stop()
    proxy.accepting = False
    with publisher(proxy, tmp_path) as agent:
        publish(agent, range(50))
        wait_for_log(caplog, "Messages wait in the outbox")
        broker.start()
        with Subscriber(broker) as subscriber:
            proxy.accepting = True
            assert agent.wait_until_connected(PATIENCE_S)
            publish(agent, range(50, 60))
            wait_for_every_seq(subscriber, 60)
    assert caplog.text.count("Messages wait in the outbox") == 1
    assert seqs(subscriber, HISTORY) == list(range(50))
    assert seqs(subscriber, HEALTH) == list(range(50, 60))


def test_no_dns_and_a_stuck_look_up_hold_nothing_up(broker, subscriber, tmp_path, monkeypatch):
    released = threading.Event()

    def stuck(*_, **__):
        released.wait(PATIENCE_S)
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    with monkeypatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", stuck)
        with publisher(broker, tmp_path) as agent:
            publish(agent, range(20))
        released.set()
    with publisher(broker, tmp_path) as agent:
        assert agent.wait_until_delivered(PATIENCE_S)
    wait_for_every_seq(subscriber, 20)
    assert seqs(subscriber, HISTORY) == list(range(20))


@both_versions
def test_broker_restarted_in_mid_run(broker, proxy, subscriber, tmp_path, protocol):
    with publisher(proxy, tmp_path, protocol=protocol) as agent:
        publish(agent, range(10))
        wait_for_every_seq(subscriber, 10)
        proxy.accepting = False
        broker.stop()
        publish(agent, range(10, 40), lambda _: health(State.ALARM))
        wait_until(lambda: not agent.wait_until_connected(0))
        broker.start()
        with Subscriber(broker) as later:
            proxy.accepting = True
            later.wait_for(HISTORY, 30)
        assert set(seqs(later, HISTORY)) >= set(range(10, 40))
        assert retained(broker, STATUS) == b"online"
        assert json.loads(retained(broker, INFO))["reconnects"] == 1
        assert json.loads(retained(broker, STATE)) == {
            "bearing_state_code": 2,
            "bearing_fault_code": 1,
            "machine_state_code": None,
            "machine_fault_code": None,
            "ts": START_MS + 39_000,
        }


@both_versions
def test_broker_frozen(broker, subscriber, tmp_path, caplog, protocol):
    with publisher(broker, tmp_path, keepalive_s=1, protocol=protocol) as agent:
        publish(agent, range(10))
        assert agent.wait_until_delivered(PATIENCE_S)
        broker.freeze()
        publish(agent, range(10, 100))
        wait_for_log(caplog, "connection ended (Keep alive timeout)")
        publish(agent, range(100, 110))
        broker.thaw()
        wait_for_every_seq(subscriber, 110)
        wait_until(lambda: retained(broker, STATUS) == b"online")


def test_link_cut_with_no_reset(broker, proxy, subscriber, tmp_path):
    with publisher(proxy, tmp_path, keepalive_s=1) as agent:
        publish(agent, range(10))
        assert agent.wait_until_delivered(PATIENCE_S)
        proxy.cut()
        publish(
            agent, range(10, 100), lambda seq: health(State.ALARM if seq == 99 else State.WARNING)
        )
        wait_for_every_seq(subscriber, 100)
        assert retained(broker, STATUS) == b"online"
    assert seqs(subscriber, HISTORY) == list(range(10, 100))
    # The warning that was in flight when the link died must not come back over the alarm.
    assert [state["bearing_state_code"] for state in subscriber.json(STATE)] == [0, 2]


def test_live_messages_overtake_a_backlog(broker, proxy, subscriber, tmp_path, caplog):
    proxy.accepting = False
    with publisher(proxy, tmp_path, history_per_s=5) as agent:
        publish(agent, range(1000))
        wait_for_log(caplog, "Messages wait in the outbox")
        proxy.accepting = True
        subscriber.wait_for(HISTORY)
        publish(agent, [1000])
        assert subscriber.wait_for_json(HEALTH)[0]["seq"] == 1000
        assert len(subscriber.payloads(HISTORY)) < 500
        assert subscriber.json(INFO)[0]["outbox_depth"] == 1000


def test_sigkill_on_a_dead_link_loses_at_most_ten_seconds(broker, proxy, subscriber, tmp_path):
    """The agent has not even noticed the outage when it is killed."""
    made_at = {}
    with child(proxy, tmp_path, keepalive_s=600) as process:
        subscriber.wait_for(HEALTH)
        proxy.cut()
        for line in process.stdout:
            seq, at, _ = line.split()
            made_at[int(seq)] = float(at)
            if float(at) - made_at[0] > 14:
                break
    with publisher(broker, tmp_path) as agent:
        assert agent.wait_until_delivered(PATIENCE_S)
    due = {seq for seq, at in made_at.items() if at < max(made_at.values()) - 10}
    wait_until(lambda: due <= set(seqs(subscriber, HEALTH, HISTORY)))
    assert due - set(seqs(subscriber, HEALTH))
    assert subscriber.json(INFO)[-1]["outbox_problem"] is None


def test_a_crash_leaves_offline_and_the_last_state(broker, subscriber, tmp_path):
    with child(broker, tmp_path) as process:
        subscriber.wait_for(HEALTH)
        assert retained(broker, STATUS) == b"online"
        assert process.stdout.readline().split()[2] == "False", "JSON must not load protobuf"
    assert subscriber.wait_for(STATUS, 2) == [b"online", b"offline"]
    assert retained(broker, STATUS) == b"offline"
    assert json.loads(retained(broker, STATE))["bearing_state_code"] == 2


@both_versions
def test_a_clean_stop_leaves_offline_and_the_last_state(broker, tmp_path, protocol):
    with publisher(broker, tmp_path, protocol=protocol) as agent:
        publish(agent, range(3), lambda seq: health([*State][seq]))
    assert retained(broker, STATUS) == b"offline"
    assert json.loads(retained(broker, STATE))["bearing_state_code"] == 2


def test_a_restart_corrects_the_state_with_its_first_window(broker, subscriber, tmp_path):
    with publisher(broker, tmp_path) as agent:
        agent.publish(health(State.ALARM), 1)
    with publisher(broker, tmp_path) as agent:
        assert agent.wait_until_connected(PATIENCE_S)
        assert json.loads(retained(broker, STATE))["bearing_state_code"] == 2
        agent.publish(health(State.LEARNING), 2)  # as after a change of bearing
    assert json.loads(retained(broker, STATE))["bearing_state_code"] is None
    first, second = subscriber.wait_for_json(HEALTH, 2)
    assert (first["seq"], second["seq"]) == (0, 0)
    assert first["boot_id"] != second["boot_id"]


def test_history_never_sets_the_state(broker, proxy, subscriber, tmp_path):
    proxy.accepting = False
    with publisher(proxy, tmp_path) as agent:
        publish(agent, range(5), lambda _: health(State.HEALTHY))
    with publisher(broker, tmp_path) as agent:
        agent.publish(health(State.ALARM), 9)
        subscriber.wait_for(HISTORY, 5)
    assert [state["bearing_state_code"] for state in subscriber.json(STATE)] == [2]


def test_a_full_disk_stops_nothing_and_asks_for_maintenance(broker, subscriber, tmp_path):
    with child(broker, tmp_path / "state", max_file_bytes=0):
        messages = subscriber.wait_for_json(HEALTH, 20)
        wait_until(lambda: subscriber.json(HEALTH)[-1]["device_status"] == 4)
    assert [message["seq"] for message in messages[:20]] == list(range(20))
    assert "outbox.sqlite" in subscriber.json(INFO)[0]["outbox_problem"]


def test_a_backlog_is_delivered_from_a_full_disk(broker, proxy, subscriber, tmp_path):
    proxy.accepting = False
    with publisher(proxy, tmp_path) as agent:
        publish(agent, range(100))
    with child(broker, tmp_path, max_file_bytes=0):
        subscriber.wait_for(HISTORY, 100)
    assert seqs(subscriber, HISTORY) == list(range(100))


def test_outbox_trouble_never_hides_a_worse_status(broker, subscriber, tmp_path):
    (tmp_path / "outbox.sqlite").write_bytes(b"not a database" * 500)
    with publisher(broker, tmp_path) as agent:
        assert agent.wait_until_connected(PATIENCE_S)
        publish(agent, range(4), lambda seq: health(device_status=seq))
    assert [m["device_status"] for m in subscriber.wait_for_json(HEALTH, 4)] == [4, 1, 2, 3]


def test_a_broker_that_takes_one_message_at_a_time(tmp_path):
    with (
        Broker(tmp_path, "max_inflight_messages 1") as broker,
        Subscriber(broker) as subscriber,
        publisher(broker, tmp_path) as agent,
    ):
        publish(agent, range(20))
        wait_for_every_seq(subscriber, 20)
