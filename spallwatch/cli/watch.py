"""`spallwatch watch`: every agent on a broker, live."""

import json
import math
import signal
import time
import uuid
from collections.abc import Mapping
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from edge.diagnosis.states import State
from edge.messages.fields import Message
from edge.messages.health import FIELDS, HELD_CODES
from edge.messages.wording import (
    BEARING_FAULTS,
    MACHINE_FAULTS,
    STATUS_WORDS,
    fault_text,
    machine_text,
    raised_label,
)
from edge.subscribe.agent_view import AgentView, Watcher
from edge.subscribe.decoder import sparkplug_topics
from edge.terminal import printable
from spallwatch.cli.broker_options import CONFIG_HELP, broker_settings, with_broker_options

REFRESH_S = 0.5
PIPED_WIDTH = 240
LEAST_LISTENING_S = 3
STATES = {state.code: state for state in State}
STYLES: dict[object, str] = {"warning": "yellow", "alarm": "bold red", "unsure": "cyan"}
EXIT_CODES = {"ok": 0, "unknown": 3, "warning": 4, "alarm": 5}  # 1 and 2 are the command's errors


@with_broker_options
def watch(
    context: typer.Context,
    config: Annotated[Path | None, typer.Argument(help=CONFIG_HELP)] = None,
    seconds: Annotated[
        float | None, typer.Option(metavar="N", min=0, help="Stop after this many seconds.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON for each agent, and stop.")
    ] = False,
) -> None:
    """Show every agent on a broker, with the most urgent first, until Ctrl-C.

    Options override the config. With --seconds or --json, the exit code is 5 for an alarm, 4 for a
    warning, 3 if a state is not known, and otherwise 0.
    """
    mqtt = broker_settings(config, context)
    leaves = ("health", "status", "state", "info", "component/+")
    topics = [mqtt.topic("+", leaf) for leaf in leaves]
    client_id = f"spallwatch-watch-{uuid.uuid4().hex[:6]}"
    watcher = Watcher(mqtt, client_id, topics + sparkplug_topics(), asks_for_births=True)
    console = Console()
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    is_live, started = console.is_terminal and not as_json, time.monotonic()

    def is_done() -> bool:
        now = time.monotonic()
        if as_json and seconds is None:
            is_waiting = any(each.absence(now) == "waiting" for each in watcher.agents.values())
            return now - started >= LEAST_LISTENING_S and not is_waiting
        return now - started >= (math.inf if seconds is None else seconds)

    def table() -> Table:
        caption = mqtt.address if watcher.link else f"{mqtt.address}: not connected, trying again"
        return agent_table(watcher.agents, caption)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a piped table is printed
    with (
        closing(watcher),
        Live(console=console, auto_refresh=False) if is_live else nullcontext() as live,
        suppress(KeyboardInterrupt),
    ):
        watcher.connect()
        while not watcher.listen(is_done, REFRESH_S):
            if live:
                live.update(table(), refresh=True)
    rows = agent_rows(watcher.agents)
    if as_json:
        for row in rows:
            print(json.dumps(row))
    elif not is_live:
        console.print(table())
    if as_json or seconds is not None:
        raise typer.Exit(EXIT_CODES[rows[0]["urgency"] if rows else "unknown"])


def agent_rows(agents: Mapping[str, AgentView]) -> list[Message]:
    """The most urgent come first. An absent agent gives only its last state and fault codes."""
    rows, now = [], time.monotonic()
    for name, agent in sorted(agents.items(), key=lambda each: (each[1].rank(now), each[0])):
        absence = agent.absence(now)
        own = {"agent": name, "urgency": agent.urgency(now), "presence": absence or "online"}
        known = {k: v for k, v in agent.health.items() if not absence or k in HELD_CODES}
        rows.append(own | {each.name: known.get(each.name) for each in FIELDS})
    return rows


def agent_table(agents: Mapping[str, AgentView], caption: str) -> Table:
    names = ("Agent", "State", "Last assessed", "Fault", "Machine", "Acknowledged")
    columns = [Column(name, overflow="fold") for name in names]
    columns += [Column(name, justify="right") for name in ("Index", "rpm", "Outbox")]
    table = Table(*columns, "Device", "Reason", caption=Text(caption), box=None, pad_edge=False)
    for row in agent_rows(agents):
        agent, now, presence = agents[row["agent"]], time.monotonic(), row["presence"]
        bearing, machine = row["bearing_state_code"], row["machine_state_code"]
        usual = "green" if agent.is_green(now) else ""
        fault = fault_text(row["fault"], row["bearing"])
        if not fault and raised_label(bearing):
            fault = BEARING_FAULTS.get(row["bearing_fault_code"])
        if presence == "silent":
            presence += f" {now - agent.heard_at:.0f} s"
        machine_fault = MACHINE_FAULTS.get(row["machine_fault_code"])
        table.add_row(
            _cell(row["agent"]),
            _cell(row["state"], STYLES.get(row["state"], usual))
            if row["state"]
            else _cell(presence, "magenta"),
            _cell(STATES.get(bearing), STYLES.get(raised_label(bearing), usual)),
            _cell(fault),
            _cell(machine_text(machine, machine_fault), STYLES.get(raised_label(machine), usual)),
            _cell(agent.health.get("acknowledged_by")),
            _cell(row["health_index"]),
            _cell(row["rpm"]),
            _cell(row["state"] and agent.info.get("outbox_depth")),
            _cell(STATUS_WORDS.get(row["device_status"])),
            _cell(row["reason"]),
        )
    return table


def _cell(value: object, style: str = "") -> Text:
    """Anyone may have published it, so it is never markup or a terminal's control code."""
    text = "" if value is None else f"{value:.0f}" if isinstance(value, float) else str(value)
    return Text(printable(text), style)
