import pytest

from harness.broker import Broker, Subscriber
from tests.publish.proxy import Proxy


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def subscriber(broker):
    with Subscriber(broker) as subscribed:
        yield subscribed


@pytest.fixture
def proxy(broker):
    with Proxy(broker) as listening:
        yield listening


@pytest.fixture
def prompt_info(monkeypatch):
    monkeypatch.setattr("edge.publish.sender.INFO_INTERVAL_S", 0)
