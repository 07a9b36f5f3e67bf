"""`spallwatch watch`: every agent on a broker, live."""

import logging
import math
import signal
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError
from rich.console import Console
from rich.live import Live

from edge.commands.agent_table import AgentTable
from edge.config import AgentConfig
from edge.errors import InputError
from edge.publish.config import MqttConfig
from edge.publish.failures import BrokerError
from edge.publish.link import Answer, Link, connect
from edge.settings import load_settings

REFRESH_S = 0.5
PIPED_WIDTH = 240
log = logging.getLogger(__name__)


def watch(
    config: Annotated[
        Path | None, typer.Argument(help="An agent's config, for its broker and login.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="The broker; localhost by default.")] = None,
    port: int | None = None,
    tls: Annotated[bool | None, typer.Option(help="On for every host but loopback.")] = None,
    ca_file: Path | None = None,
    cert_file: Path | None = None,
    key_file: Path | None = None,
    username: str | None = None,
    password_file: Path | None = None,
    topic_prefix: str | None = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
) -> None:
    """Show every agent on a broker, live, until Ctrl-C. Options override the config."""
    options = {
        "host": host,
        "port": port,
        "tls": tls,
        "ca_file": ca_file,
        "cert_file": cert_file,
        "key_file": key_file,
        "username": username,
        "password_file": password_file,
        "topic_prefix": topic_prefix,
    }
    mqtt = _broker_settings(config, {k: v for k, v in options.items() if v is not None})
    agents = AgentTable(mqtt.topic_prefix)
    link = _subscribe(mqtt, agents)
    console = Console()
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    end = time.monotonic() + (math.inf if seconds is None else seconds)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # piped, the table comes at the end
    with Live(console=console, auto_refresh=False) as live, suppress(KeyboardInterrupt):
        while True:
            if link.lost:
                agents.note_gap()
                time.sleep(REFRESH_S)
                with suppress(BrokerError):
                    link = _subscribe(mqtt, agents)
            _listen(link, agents)
            caption = f"{mqtt.address}{': connection lost, retrying' if link.lost else ''}"
            live.update(agents.table(time.monotonic(), caption), refresh=True)
            if time.monotonic() >= end:
                break
    link.close()


def _broker_settings(config: Path | None, options: dict[str, object]) -> MqttConfig:
    settings = load_settings(config, AgentConfig).mqtt.model_dump() if config else {}
    if "password_file" in options:
        settings.pop("password_credential", None)
    try:
        return MqttConfig.model_validate(settings | options)
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"--{key}: ".replace("_", "-") for key in problem["loc"])
        raise InputError(place + problem["msg"].removeprefix("Value error, ")) from None


def _subscribe(mqtt: MqttConfig, agents: AgentTable) -> Link:
    link = connect(mqtt, f"spallwatch-watch-{uuid.uuid4().hex[:6]}")
    for topic in agents.topics:
        link.subscribe(topic)
    return link


def _listen(link: Link, agents: AgentTable) -> None:
    end = time.monotonic() + REFRESH_S
    while not link.lost and time.monotonic() < end:
        for event in link.poll(0.1):
            if isinstance(event, Answer):
                if event.denial:
                    log.warning("The broker denied the topic %s (%s).", event.topic, event.denial)
            elif request := agents.note(event, time.monotonic()):
                link.publish_unanswered(*request)
