"""The measuring loop: source, monitor, publisher."""

import logging
import signal
from importlib import metadata

from edge.config import AgentConfig
from edge.diagnosis.live import LiveMonitor
from edge.errors import SpallwatchError
from edge.publish.publisher import Publisher
from edge.sources.source import open_source

log = logging.getLogger(__name__)


def run_agent(config: AgentConfig) -> None:
    config.state_dir.mkdir(parents=True, exist_ok=True)
    version = metadata.version("spallwatch")
    with (
        LiveMonitor(config) as monitor,
        open_source(config.source, monitor.machine) as source,
        Publisher(config.mqtt, config.id, config.state_dir, monitor.subscriptions) as publisher,
    ):
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: source.stop())
        if source.is_playback:
            publisher.wait_until_connected(3)
        state = None
        for window in source.windows():
            health = monitor.assess(window)
            publisher.set_info({"version": version, **monitor.info(), "source": source.info()})
            publisher.publish(health, window.start_ms)
            if health.state != state:
                state = health.state
                log.info("%s: %s", state.label, health.reason)
        if source.is_playback and not publisher.wait_until_delivered(10):
            raise SpallwatchError(f"{config.mqtt.address} has not taken every message.")
