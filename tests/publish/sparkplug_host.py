"""A test host: reads what an edge node put on the wire, and holds it to Sparkplug 3.0's rules.

Payloads are decoded by Eclipse Tahu. Each assertion's message is the rule's tck-id.
"""

import base64
import io
import json
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

NODE_FOLDER = Path(__file__).parents[1] / "node"
CONNECT, PUBLISH, SUBSCRIBE, DISCONNECT = 1, 3, 8, 14


def node_module(name):
    path = NODE_FOLDER / "node_modules" / name
    assert path.exists(), f"{name} is missing: run `npm install` in tests/node"
    return path


def _tahu(direction, items):
    node_module("sparkplug-payload")
    command = ["node", NODE_FOLDER / "tahu.js", direction]
    return json.loads(subprocess.check_output(command, input=json.dumps(items), text=True))


def decode(payloads):
    return _tahu("decode", [base64.b64encode(payload).decode() for payload in payloads])


def command(name, value):
    metric = {"name": name, "type": "Boolean", "value": value}
    return base64.b64decode(_tahu("encode", [{"timestamp": 1, "metrics": [metric]}])[0])


@dataclass
class Sent:
    topic: str
    qos: int
    retain: bool
    raw: bytes
    payload: dict = None

    @property
    def kind(self):
        return self.topic.split("/")[2]

    @property
    def metrics(self):
        return {metric["name"]: metric for metric in self.payload.get("metrics", [])}


@dataclass
class Connection:
    version: int = 0
    is_clean: bool = False
    will: Sent = None
    subscriptions: dict = field(default_factory=dict)  # those made before the first message
    messages: list = field(default_factory=list)
    disconnect: bytes = None

    @property
    def kinds(self):
        return [message.kind for message in self.messages]


def _varint(reader):
    value = shift = 0
    while (byte := reader.read(1)[0]) & 128:
        value, shift = value | (byte & 127) << shift, shift + 7
    return value | byte << shift


def _field(reader):
    return reader.read(int.from_bytes(reader.read(2)))


def _parse(stream):
    connection, wire = Connection(), io.BytesIO(stream)

    def properties():
        return body.read(_varint(body)) if connection.version == 5 else b""

    while first := wire.read(1):
        kind, flags = divmod(first[0], 16)
        body = io.BytesIO(wire.read(_varint(wire)))
        if kind == CONNECT:
            _field(body)
            connection.version, flags = body.read(4)[:2]
            asked = properties()  # only Maximum Packet Size, so the session expiry stays 0
            connection.is_clean = bool(flags & 2) and asked[:1] + asked[5:] in (b"", b"\x27")
            _field(body)
            properties()
            topic = _field(body).decode()
            connection.will = Sent(topic, flags >> 3 & 3, bool(flags & 32), _field(body))
        elif kind == PUBLISH:
            topic, qos = _field(body).decode(), flags >> 1 & 3
            body.read(2 if qos else 0)
            properties()
            connection.messages.append(Sent(topic, qos, bool(flags & 1), body.read()))
        elif kind == SUBSCRIBE and not connection.messages:
            body.read(2)
            properties()
            topic = _field(body).decode()
            connection.subscriptions[topic] = body.read(1)[0] & 3
        elif kind == DISCONNECT:
            connection.disconnect = body.read()
    return connection


def audit(streams, group="spallwatch", node="pump", first_bd_seq=0):
    """Returns the connections, once each has passed."""
    connections = [_parse(bytes(stream)) for stream in streams if stream]
    sent = [message for c in connections for message in (c.will, *c.messages)]
    payloads = decode(message.raw for message in sent)
    for message, payload in zip(sent, payloads, strict=True):
        message.payload = payload
    for bd_seq, connection in enumerate(connections, first_bd_seq):
        _check_connection(connection, f"spBv1.0/{group}/{{}}/{node}", bd_seq % 256)
        _check_order(connection.messages, bd_seq % 256)
    return connections


def _check_connection(connection, topic, bd_seq):
    will = connection.will
    assert connection.is_clean, "principles-persistence-clean-session-311 and -50"
    assert will.topic == topic.format("NDEATH"), "payloads-ndeath-will-message"
    assert will.qos == 1, "payloads-ndeath-will-message-qos"
    assert not will.retain, "payloads-ndeath-will-message-retain"
    _check_death(will, bd_seq)
    if connection.messages:
        qos = connection.subscriptions.get(topic.format("NCMD"))
        assert qos == 1, "message-flow-edge-node-ncmd-subscribe"
    for message in connection.messages:
        device = "/bearing" if message.kind[0] == "D" else ""
        assert message.topic == topic.format(message.kind) + device, "topic-structure"
    if connection.disconnect is not None:
        rule = "operational-behavior-edge-node-intentional-disconnect-ndeath"
        assert connection.kinds[-1] == "NDEATH", rule
        rule = "payloads-ndeath-will-message-publisher-disconnect-mqtt50"
        assert connection.disconnect == (b"\x04" if connection.version == 5 else b""), rule


def _check_death(message, bd_seq):
    assert list(message.metrics) == ["bdSeq"], "topics-ndeath-payload"
    assert message.metrics["bdSeq"]["type"] == "Int64", "topics-ndeath-payload"
    assert message.metrics["bdSeq"]["value"] == bd_seq, "topics-nbirth-bdseq-increment"
    assert "seq" not in message.payload, "payloads-ndeath-seq"


def _check_order(messages, bd_seq):
    born, seq = {}, None  # born: the metrics as the host holds them, under "N" and "D"
    for message in messages:
        kind, metrics = message.kind, message.metrics
        if kind == "NDEATH":
            _check_death(message, bd_seq)
            born = {}
            continue
        assert (message.qos, message.retain) == (0, False), f"topics-{kind.lower()}-mqtt"
        _check_payload(message)
        if kind == "NBIRTH":
            assert message.payload["seq"] == 0, "topics-nbirth-seq-num"
            assert metrics["bdSeq"]["value"] == bd_seq, "payloads-nbirth-bdseq-repeat"
            rebirth = metrics["Node Control/Rebirth"]
            assert rebirth["type"] == "Boolean", "topics-nbirth-rebirth-metric"
            assert rebirth["value"] is False, "topics-nbirth-rebirth-metric"
            born = {"N": metrics}
        else:
            assert born, "principles-birth-certificates-order"
            assert message.payload["seq"] == (seq + 1) % 256, "payloads-sequence-num-incrementing"
        seq = message.payload["seq"]
        if kind == "DBIRTH":
            born["D"] = metrics
        elif kind == "DDEATH":
            assert born.pop("D", None), "operational-behavior-device-ddeath"
        elif kind.endswith("DATA"):
            assert kind[0] in born, "payloads-ddata-order"
            _check_data(metrics, born[kind[0]])


def _check_payload(message):
    age_ms = time.time() * 1000 - message.payload["timestamp"]
    assert 0 <= age_ms < 600_000, "payloads-timestamp-in-UTC"
    metrics = message.payload.get("metrics", [])
    assert len({m["name"].lower() for m in metrics}) == len(metrics), (
        "case-sensitivity-metric-names"
    )
    times = [metric["timestamp"] for metric in metrics]
    assert times == sorted(times), "operational-behavior-data-publish-nbirth-order"
    for metric in metrics:
        assert metric["type"], "payloads-metric-datatype-req"
        assert "alias" not in metric, "operational-behavior-data-commands-rebirth-name-aliases"
        if quality := metric.get("properties", {}).get("Quality"):
            assert quality["type"] == "Int32", "payloads-propertyset-quality-value-type"
            expected = 0 if metric["value"] is None else 192
            assert quality["value"] == expected, "payloads-propertyset-quality-value-value"


def _check_data(metrics, held):
    assert metrics, "topics-ddata-payload"
    for name, metric in metrics.items():
        assert metric["type"] == held.get(name, {}).get("type"), "topics-nbirth-metric-reqs"
        if not metric.get("isHistorical"):
            assert metric["value"] != held[name]["value"], "principles-rbe-recommended"
            held[name] = metric


def rows(connections, historical):
    """The health messages as a historian would rebuild them, by seq."""
    rebuilt = {}
    for connection in connections:
        values, seq = {}, None
        for message in connection.messages:
            fresh = {
                name: metric["value"]
                for name, metric in message.metrics.items()
                if bool(metric.get("isHistorical")) == historical and "/" not in name
            }
            fresh.pop("bdSeq", None)
            values |= fresh
            seq = fresh.get("seq", seq)
            if "seq" in fresh or (fresh and message.kind == "DBIRTH"):
                rebuilt[seq] = dict(values)
    return rebuilt
