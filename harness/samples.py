"""Health values, and the short ways to publish and collect them."""

import json
import random
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import jsonschema

from edge.diagnosis.states import State
from edge.messages.fields import to_json
from edge.messages.health import FIELDS, Health, health_message
from edge.mqtt.config import MqttConfig
from edge.publish.outbox import Outbox
from edge.publish.publisher import Publisher
from edge.window import DeviceStatus
from harness.broker import PATIENCE_S, Subscriber, wait_until

START_MS = 1_800_000_000_000
HEALTH, HISTORY, STATE, STATUS, INFO = (
    f"spallwatch/pump/{leaf}" for leaf in ("health", "history", "state", "status", "info")
)
ROOT = Path(__file__).parents[1]


def health(state=State.HEALTHY, **fields):
    usual = {"reason": "as the baseline", "device_status": DeviceStatus.NORMAL}
    if state.code <= State.ALARM.code:
        usual |= {"bearing_state_code": state.code, "bearing_fault_code": min(state.code, 1)}
    return Health(state=state, state_code=state.code, **usual | fields)


def full_health(seed):
    """Every field set, and every reading new, as from a calibrated machine with a model."""
    chance = random.Random(seed)
    readings = {each.name: chance.random() for each in FIELDS if each.kind is float}
    return health(
        State.ALARM,
        reason=f"outer-race line at 107.3 Hz with 3 harmonics, {seed % 30} dB over baseline",
        fault="outer_race",
        fault_code=1,
        bearing="drive_end",
        machine_state_code=1,
        machine_fault="imbalance",
        machine_fault_code=1,
        severity_level=3,
        trend="worsening",
        advice="By the next planned stop, replace bearing drive_end.",
        acknowledged=1,
        acknowledged_by="ann",
        acknowledged_note="in May",
        model_fault="outer_race",
        baseline_provisional=0,
        iso_zone="B",
        iso_zone_code=2,
        **readings,
    )


def publisher(endpoint, state_dir, subscriptions=None, **settings):
    config = MqttConfig(**endpoint.settings | {"retry_max_s": 0.1} | settings)
    return Publisher(config, "pump", state_dir, subscriptions)


def publish(agent, seqs, make=lambda seq: health(rpm=seq)):
    for seq in seqs:
        agent.publish(make(seq), START_MS + 1000 * seq)


@contextmanager
def publishing(agent, value):
    stop = threading.Event()

    def repeat():
        while not stop.wait(0.1):
            agent.publish(value, time.time_ns() // 1_000_000)

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def fill_outbox(state_dir, count, make=lambda seq: health(rpm=seq)):
    """As an earlier run with no broker would have."""
    with closing(Outbox(state_dir, 7)) as outbox:
        for seq in range(count):
            envelope = {"boot_id": "earlier", "seq": seq, "ts": START_MS + 1000 * seq}
            outbox.add(
                to_json(health_message(make(seq), agent_id="pump", clock_synced=1, **envelope))
            )


def seqs(subscriber, *topics):
    return [message["seq"] for topic in topics for message in subscriber.json(topic)]


def wait_for_every_seq(subscriber, count):
    wait_until(lambda: set(seqs(subscriber, HEALTH, HISTORY)) == set(range(count)), "every seq")


def wait_for_log(caplog, text):
    wait_until(lambda: text in caplog.text, f"{text!r} in the log")


def retained(broker, topic):
    """What a consumer that connects now is given."""
    with Subscriber(broker, topic) as newcomer:
        return newcomer.wait_for(topic)[0]


@contextmanager
def child(endpoint, state_dir, max_file_bytes=-1, **settings):
    """A process that publishes an alarm 20 times a second and prints each seq."""
    arguments = json.dumps([endpoint.settings | settings, str(state_dir), max_file_bytes])
    command = [sys.executable, "-m", "harness.child", arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            yield process
        finally:
            process.kill()
            process.wait(PATIENCE_S)


def assert_fits_schema(message):
    schema = json.loads((ROOT / "docs/health.schema.json").read_text())
    jsonschema.Draft202012Validator(schema | {"additionalProperties": False}).validate(message)
