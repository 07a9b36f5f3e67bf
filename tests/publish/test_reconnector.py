import asyncio
import itertools
import threading
from types import SimpleNamespace

from amqtt.broker import Broker as Amqtt

from edge.mqtt import reconnector
from edge.mqtt.config import MqttConfig
from edge.mqtt.failures import socket_failure
from edge.mqtt.link import connect
from harness.broker import HOST, free_port


def test_waits_double_up_to_the_limit_with_jitter(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(reconnector, "time", clock)
    attempts, finished = [], threading.Semaphore(0)
    config = MqttConfig(host=HOST, port=free_port())
    client = reconnector.Reconnector(config, "pump", None, finished.release)
    while len(attempts) < 12:
        client.poll()
        if client._attempt:
            finished.acquire()
            client.poll()
            attempts.append(clock.now)
        clock.now += 0.01
    waits = [later - earlier for earlier, later in itertools.pairwise(attempts)]
    for wait, longest in zip(waits, [0.5, 1, 2, 4, 8, *[15] * 6], strict=True):
        assert longest / 2 <= wait <= longest + 0.02
    assert len({round(wait, 2) for wait in waits[5:]}) > 1
    assert "cannot connect" in client.problem


def test_it_falls_back_for_a_broker_without_mqtt_5(monkeypatch):
    monkeypatch.setattr("edge.mqtt.link.LOGIN_TIMEOUT_S", 2)
    config = MqttConfig(host=HOST, port=free_port())

    async def version_agreed():
        broker = Amqtt(
            {
                "listeners": {"default": {"type": "tcp", "bind": config.address}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {}},
            }
        )
        await broker.start()
        try:
            link = await asyncio.to_thread(connect, config, "pump")
            link.close()
            return link.version
        finally:
            await broker.shutdown()

    assert asyncio.run(version_agreed()) == "3.1.1"


def test_a_closed_default_port_names_the_way_to_a_broker_without_tls():
    def fix(**settings):
        config = MqttConfig(host="broker.example", **settings)
        return socket_failure(config, ConnectionRefusedError()).fix

    assert ["--no-tls" in each for each in (fix(), fix(tls=False))] == [True, False]
