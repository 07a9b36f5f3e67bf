"""Tests the way to the broker, step by step, for `spallwatch check`."""

import time
import uuid
from collections.abc import Iterator

from edge.check_result import CheckResult
from edge.errors import InputError
from edge.publish.config import MqttConfig
from edge.publish.failures import BrokerError, Step
from edge.publish.link import Link, Received, connect

READ_BACK_TIMEOUT_S = 5


def probe_broker(config: MqttConfig, agent_id: str) -> Iterator[CheckResult]:
    """Ends at the first failure.

    A running agent is not disturbed: the probe has a client id and a topic of its own, leaves
    no will and retains nothing.
    """
    passed = {
        Step.NAME: f"{config.host} resolves",
        Step.TCP: f"{config.address} accepts connections",
        Step.TLS: "the broker's certificate is valid" if config.uses_tls else "not used",
        Step.LOGIN: f"accepted as {config.username or 'a client with no user name'}",
    }
    try:
        link = connect(config, f"{config.client_id_of(agent_id)}-check")
    except InputError as error:
        yield CheckResult("credentials", False, str(error))
        return
    except BrokerError as error:
        for step, detail in passed.items():
            if step == error.step:
                break
            yield CheckResult(step.value, True, detail)
        yield CheckResult(error.step.value, False, error.cause, error.fix)
        return
    try:
        read_back = _read_back(link, config.topic(agent_id, "check"))
    finally:
        link.close()
    yield from (CheckResult(step.value, True, detail) for step, detail in passed.items())
    yield read_back


def _read_back(link: Link, topic: str) -> CheckResult:
    """An acknowledgement proves nothing: under MQTT 3.1.1 a denied message gets one too."""
    token = uuid.uuid4().hex.encode()
    link.subscribe(topic)
    link.publish(topic, token)
    fix = f"Let this user read and write {topic} in the broker's access list."
    deadline = time.monotonic() + READ_BACK_TIMEOUT_S
    while not link.lost and time.monotonic() < deadline:
        for event in link.poll(0.1):
            if isinstance(event, Received):
                if event.payload == token:
                    detail = f"a message on {topic} came back over MQTT {link.version}"
                    return CheckResult("read back", True, detail)
            elif event.denial:
                detail = f"the broker denied the topic {topic} ({event.denial})"
                return CheckResult("read back", False, detail, fix)
    return CheckResult("read back", False, f"a message on {topic} did not come back", fix)
