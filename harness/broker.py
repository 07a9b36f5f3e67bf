"""A real mosquitto on a free loopback port, and a subscriber to it.

with Broker(tmp_path) as broker, Subscriber(broker) as subscriber:
    ...  # point the agent at broker.settings
    messages = subscriber.wait_for_json("spallwatch/pump-7/health", count=3)
"""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
import uuid
from typing import NamedTuple

from paho.mqtt import client as mqtt

HOST = "127.0.0.1"
PATIENCE_S = 60


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what="the condition", timeout_s=PATIENCE_S):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


class Broker:
    """`options` are lines of mosquitto.conf. It runs from `start()` or `with` until `stop()`."""

    def __init__(self, folder, *options, anonymous=True):
        self.port = free_port()
        self.settings = {"host": HOST, "port": self.port}
        self.log = folder / f"mosquitto-{self.port}.log"
        self._config = folder / f"mosquitto-{self.port}.conf"
        self._process = None
        lines = [
            f"user {getpass.getuser()}",  # or root would become a user who cannot read our files
            f"allow_anonymous {str(anonymous).lower()}",
            # A slow subscriber must not look like a lossy agent. With 0, for no limit,
            # mosquitto 2.0.11 hangs up on a client whose message it denies.
            "max_queued_messages 1000000",
            f"listener {self.port} {HOST}",
            *options,
        ]
        self._config.write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "mosquitto is not installed: run `make test`, or apt install mosquitto"
        with self.log.open("ab") as log:
            self._process = subprocess.Popen([program, "-c", self._config], stdout=log, stderr=log)
        wait_until(self._listens, "mosquitto to listen")

    def stop(self):
        """As in a power cut: no will is sent, and retained messages are gone."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def reload(self):
        self._process.send_signal(signal.SIGHUP)

    def _listens(self):
        assert self._process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class Message(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retained: bool


class Subscriber:
    """Keeps all that it receives in `messages`. It is subscribed once `with` has been entered."""

    def __init__(self, broker, topic="#", *, username=None, password=None, ca_file=None):
        self.messages = []
        self._port = broker.port
        self._subscribed = threading.Event()
        self._client = client = mqtt.Client(
            mqtt.CallbackAPIVersion.VERSION2, f"test-{uuid.uuid4().hex}", protocol=mqtt.MQTTv5
        )
        if username:
            client.username_pw_set(username, password)
        if ca_file:
            client.tls_set(str(ca_file))
        client.reconnect_delay_set(0.05, 0.2)
        options = mqtt.SubscribeOptions(qos=1, noLocal=True, retainAsPublished=True)
        client.on_connect = lambda *_: client.subscribe(topic, options=options)
        client.on_subscribe = lambda *_: self._subscribed.set()
        client.on_disconnect = lambda *_: self._subscribed.clear()
        client.on_message = lambda _c, _u, m: self.messages.append(
            Message(m.topic, m.payload, m.qos, m.retain)
        )

    def __enter__(self):
        self._client.connect(HOST, self._port)
        self._client.loop_start()
        self.wait_until_subscribed()
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def wait_until_subscribed(self):
        assert self._subscribed.wait(PATIENCE_S), "timed out subscribing"

    def publish(self, topic, payload, retain=False):
        self._client.publish(topic, payload, 1, retain).wait_for_publish(PATIENCE_S)

    def payloads(self, topic):
        """The topic may hold wildcards."""
        return [m.payload for m in self.messages[:] if mqtt.topic_matches_sub(topic, m.topic)]

    def json(self, topic):
        return [json.loads(payload) for payload in self.payloads(topic)]

    def wait_for(self, topic, count=1):
        wait_until(lambda: len(self.payloads(topic)) >= count, f"{count} on {topic}")
        return self.payloads(topic)

    def wait_for_json(self, topic, count=1):
        return [json.loads(payload) for payload in self.wait_for(topic, count)]
