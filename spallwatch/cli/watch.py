"""`spallwatch watch`: every agent on a broker, live."""

import json
import math
import signal
import time
import uuid
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.live import Live

from edge.errors import SpallwatchError
from edge.subscribe.subscriber import Listener
from edge.subscribe.table import AgentTable
from spallwatch.cli.broker_options import CONFIG_HELP, broker_settings, with_broker_options

REFRESH_S = 0.5
PIPED_WIDTH = 240
LEAST_LISTENING_S = 3
EXIT_CODES = {"ok": 0, "unknown": 3, "warning": 4, "alarm": 5}  # 1 and 2 are the command's errors


@with_broker_options
def watch(
    context: typer.Context,
    config: Annotated[Path | None, typer.Argument(help=CONFIG_HELP)] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON for each agent, and stop.")
    ] = False,
) -> None:
    """Show every agent on a broker, most urgent first, until Ctrl-C. Options override the config.

    With --seconds or --json it exits with 5 for an alarm, 4 for a warning, 3 if it cannot tell.
    """
    mqtt = broker_settings(config, context)
    agents = AgentTable(mqtt.topic_prefix)
    listener = Listener(mqtt, f"spallwatch-watch-{uuid.uuid4().hex[:6]}", agents.topics)
    console = Console()
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    is_live, caption, started = console.is_terminal and not as_json, "", time.monotonic()

    def is_done() -> bool:
        now = time.monotonic()
        if as_json and seconds is None:
            return now - started >= LEAST_LISTENING_S and not agents.is_waiting(now)
        return now - started >= (math.inf if seconds is None else seconds)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # piped, the table comes at the end
    with (
        closing(listener),
        Live(console=console, auto_refresh=False) if is_live else nullcontext() as live,
        suppress(KeyboardInterrupt),
    ):
        while not listener.connections or not is_done():
            for message in listener.listen(REFRESH_S):
                if (request := agents.note(message, time.monotonic())) and listener.link:
                    listener.link.publish_unanswered(*request)
            if listener.problem and not listener.connections:
                raise SpallwatchError(listener.problem)
            if not listener.link:
                agents.note_gap()
            caption = f"{mqtt.address}{'' if listener.link else ': not connected, trying'}"
            if live:
                live.update(agents.table(time.monotonic(), caption), refresh=True)
    rows = agents.rows(time.monotonic())
    if as_json:
        for row in rows:
            print(json.dumps(row))
    elif not is_live:
        console.print(agents.table(time.monotonic(), caption))
    if as_json or seconds is not None:
        raise typer.Exit(EXIT_CODES[rows[0]["urgency"] if rows else "unknown"])
