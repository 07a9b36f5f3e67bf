"""Fewer health messages, with `mqtt.interval_s`."""

from edge.diagnosis.states import State
from harness.broker import PATIENCE_S, wait_until
from harness.samples import HEALTH, START_MS, health, publish, publisher
from tests.publish.sparkplug_host import audit, rows

SENT = [(0, 0), (1, 10), (2, 13), (3, 23), (4, 24), (5, 34)]  # seq and window


def with_an_alarm(window):
    return health(State.ALARM if 13 <= window < 24 else State.HEALTHY, rpm=window)


def test_readings_wait_and_a_change_goes_at_once(broker, subscriber, tmp_path):
    with publisher(broker, tmp_path, interval_s=10) as agent:
        publish(agent, range(40), with_an_alarm)
        assert agent.wait_until_delivered(PATIENCE_S)
    assert [(m["seq"], m["rpm"]) for m in subscriber.wait_for_json(HEALTH, len(SENT))] == SENT


def test_sparkplug_has_the_same_interval(proxy, tmp_path):
    with publisher(proxy, tmp_path, interval_s=10, format="sparkplug") as agent:
        publish(agent, range(40), with_an_alarm)
        assert agent.wait_until_delivered(PATIENCE_S)
    live = rows(audit(proxy.streams), historical=False)
    assert [(seq, (row["ts"] - START_MS) // 1000) for seq, row in live.items()] == SENT


def test_the_interval_ends_though_the_windows_time_stands_still(broker, subscriber, tmp_path):
    with publisher(broker, tmp_path, interval_s=0.2) as agent:
        wait_until(lambda: agent.publish(health(), 0) or len(subscriber.payloads(HEALTH)) > 1)
