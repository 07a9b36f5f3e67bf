"""`spallwatch watch`: every agent on a broker, live."""

import math
import signal
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError
from rich.console import Console
from rich.live import Live

from edge.commands.agent_table import AgentTable
from edge.config import AgentConfig
from edge.errors import InputError, SpallwatchError
from edge.publish.config import MqttConfig
from edge.publish.credentials import check_credentials
from edge.publish.listener import Listener
from edge.settings import load_settings

REFRESH_S = 0.5
PIPED_WIDTH = 240


def watch(
    context: typer.Context,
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
    given = {key: value for key, value in context.params.items() if value is not None}
    mqtt = _broker_settings(config, {k: given[k] for k in MqttConfig.model_fields if k in given})
    check_credentials(mqtt)
    agents = AgentTable(mqtt.topic_prefix)
    listener = Listener(mqtt, f"spallwatch-watch-{uuid.uuid4().hex[:6]}", agents.topics)
    console = Console()
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    end = time.monotonic() + (math.inf if seconds is None else seconds)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # piped, the table comes at the end
    with (
        closing(listener),
        Live(console=console, auto_refresh=False) as live,
        suppress(KeyboardInterrupt),
    ):
        while not listener.connections or time.monotonic() < end:
            for message in listener.listen(REFRESH_S):
                if (request := agents.note(message, time.monotonic())) and listener.link:
                    listener.link.publish_unanswered(*request)
            if listener.problem and not listener.connections:
                raise SpallwatchError(listener.problem)
            if not listener.link:
                agents.note_gap()
            caption = f"{mqtt.address}{'' if listener.link else ': not connected, trying'}"
            live.update(agents.table(time.monotonic(), caption), refresh=True)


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
