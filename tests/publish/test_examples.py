"""The examples for Telegraf, mosquitto and Prometheus."""

import json
import re
import shutil
import subprocess
import threading
import tomllib
import urllib.request
from contextlib import suppress

import pytest
import yaml
from paho.mqtt import client as mqtt

from edge.diagnosis.states import State
from harness.broker import HOST, PATIENCE_S, Broker, free_port, wait_until
from harness.samples import ROOT, fill_outbox, full_health, health, publisher, publishing

EXAMPLES = ROOT / "examples/scada"
BACKLOG = 3600


class Telegraf:
    """Acknowledges as its mqtt_consumer does with a persistent session: only what it has written.

    It writes when it has a batch, or at its flush interval. Both are Telegraf's defaults.
    """

    BATCH, FLUSH_S = 1000, 10

    def __init__(self, broker, seqs):
        examples = tomllib.loads((EXAMPLES / "telegraf.conf").read_text())
        (settings,) = examples["inputs"]["mqtt_consumer"]
        assert settings["persistent_session"]
        assert settings["max_undelivered_messages"] >= self.BATCH, "or it waits for each flush"
        self.held, self.written = [], seqs
        self._is_due, self._subscribed = threading.Event(), threading.Event()
        self._client = client = mqtt.Client(
            mqtt.CallbackAPIVersion.VERSION2,
            settings["client_id"],
            clean_session=False,
            manual_ack=True,
        )
        topics = [(topic, settings["qos"]) for topic in settings["topics"]]
        client.on_connect = lambda *_: client.subscribe(topics)
        client.on_subscribe = lambda *_: self._subscribed.set()
        client.on_message = self._take
        client.connect(HOST, broker.port)

    def __enter__(self):
        self._client.loop_start()
        self._writer, self._is_stopped = threading.Thread(target=self._write), False
        self._writer.start()
        assert self._subscribed.wait(PATIENCE_S)
        return self

    def __exit__(self, *_):
        """As in a crash: what it holds is neither written nor acknowledged."""
        self._is_stopped = True
        self._is_due.set()
        self._writer.join()
        self._client.disconnect()
        self._client.loop_stop()

    def _take(self, _client, _data, message):
        self.held.append(message)
        if len(self.held) >= self.BATCH:
            self._is_due.set()

    def _write(self):
        while True:
            self._is_due.wait(self.FLUSH_S)
            if self._is_stopped:
                return
            self._is_due.clear()
            for message in [self.held.pop(0) for _ in range(len(self.held))]:
                self.written.add(json.loads(message.payload)["seq"])
                self._client.ack(message.mid, message.qos)


def test_telegraf_writes_a_whole_backlog_though_it_crashes_midway(tmp_path):
    fill_outbox(tmp_path, BACKLOG)
    written, options = set(), (EXAMPLES / "mosquitto.conf").read_text().splitlines()
    with Broker(tmp_path, *options, f"persistence_location {tmp_path}/") as broker:
        with Telegraf(broker, written):
            pass  # the broker now knows its session
        with publisher(broker, tmp_path) as agent:
            with Telegraf(broker, written) as telegraf:
                wait_until(lambda: written and len(telegraf.held) > 100)
            assert agent.wait_until_delivered(PATIENCE_S)
        with Telegraf(broker, written):
            wait_until(lambda: written == set(range(BACKLOG)), "every message")


def test_with_mosquittos_defaults_it_would_not(tmp_path):
    fill_outbox(tmp_path, 1500)
    with (
        Broker(tmp_path, "max_queued_messages 1000") as broker,
        Telegraf(broker, set()),
        publisher(broker, tmp_path),
    ):
        wait_until(lambda: "messages are being dropped" in broker.log.read_text())


def test_the_prometheus_exporter_shows_the_present_and_nothing_else(broker, tmp_path):
    program, port = shutil.which("prometheus-mqtt-exporter"), free_port()
    assert program, "run `make test`, or apt install prometheus-mqtt-exporter"
    settings = yaml.safe_load((EXAMPLES / "prometheus-mqtt-exporter.yaml").read_text())
    settings["mqtt"]["server"] = f"tcp://{HOST}:{broker.port}"
    (path := tmp_path / "exporter.yaml").write_text(yaml.safe_dump(settings))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scraped():
        with suppress(OSError), direct.open(f"http://{HOST}:{port}/metrics") as page:
            found = re.findall(
                r'^spallwatch_(\w+){sensor="pump".*?} (\S+)', page.read().decode(), re.M
            )
            return {name: float(value) for name, value in found}
        return {}

    command = [program, "-config", path, "-listen-address", HOST, "-listen-port", str(port)]
    with subprocess.Popen(command) as exporter:
        try:
            with publisher(broker, tmp_path) as agent:
                with publishing(agent, damaged := full_health(1)):
                    names = {metric["mqtt_name"] for metric in settings["metrics"]}
                    wait_until(lambda: scraped().keys() == names)
                    assert scraped()["bearing_state_code"] == 2
                    assert scraped()["rpm"] == pytest.approx(damaged.rpm, rel=1e-5)
                with publishing(agent, health(State.STOPPED, bearing_state_code=2)):
                    held = {"state_code": 11, "bearing_state_code": 2, "device_status": 0}
                    wait_until(lambda: scraped() == held, "the nulls to be gone", 20)
                wait_until(lambda: scraped() == {}, "a silent agent to be gone", 20)
                assert exporter.poll() is None
        finally:
            exporter.kill()
