"""`spallwatch send`: give an agent a command over MQTT, and wait for its result."""

import re
import socket
from pathlib import Path
from typing import Annotated, Any

import typer

from edge.errors import InputError
from edge.messages.command import MOST_MODEL_BYTES, command_of
from edge.recordings.cells import checked_labels
from edge.storage.kept.fetched import Saved, save_fetched
from edge.storage.kept.segments import MANIFEST
from edge.subscribe.remote_agent import RemoteAgent, model_keys
from edge.terminal import printable
from spallwatch.cli.answers import local_user
from spallwatch.cli.broker_options import CONFIG_HELP, broker_settings, with_broker_options

# Each command's own options: those that the agent gets, and those that are used here.
OPTIONS = {
    "acknowledge": (("component",), ()),
    "accept": (("component",), ()),
    "reset": (("bearing", "component"), ()),
    "maintenance": (("minutes",), ()),
    "fetch": (("last", "kept_for", "fresh_s"), ("out", "condition", "severity", "bearing")),
    "model": ((), ("file",)),
}
NEEDED = {"maintenance": "minutes", "fetch": "out", "model": "file"}
_NAME = re.compile(r"([^/+#\x00-\x1f]+/)?[^/+#\x00-\x1f]+")


@with_broker_options
def send(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="ID", help="The agent, as `watch` shows it.")],
    command: Annotated[str, typer.Argument(metavar="COMMAND", help=", ".join(OPTIONS))],
    file: Annotated[Path | None, typer.Argument(help="model: the model file.")] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the event.")] = "",
    sender: Annotated[str | None, typer.Option(help="Who you are; USER@HOST by default.")] = None,
    minutes: Annotated[float | None, typer.Option(help="maintenance: how long; 0 ends it.")] = None,
    bearing: Annotated[
        str | None, typer.Option(metavar="ID", help="reset, fetch: your name for the bearing.")
    ] = None,
    component: Annotated[
        str | None, typer.Option(help="acknowledge, accept, reset: only this one.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="fetch: the folder.")
    ] = None,
    last: Annotated[int | None, typer.Option(help="fetch: how many; the newest 20.")] = None,
    kept_for: Annotated[str | None, typer.Option(help="fetch: only sample, alarm, ...")] = None,
    fresh_s: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="fetch: new windows, not kept ones.")
    ] = None,
    condition: Annotated[str | None, typer.Option(help="fetch: label them, as `record`.")] = None,
    severity: Annotated[float | None, typer.Option(help="fetch: the damage's size.")] = None,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for each answer.")] = 30,
    config: Annotated[Path | None, typer.Option(help=CONFIG_HELP)] = None,
) -> None:
    """Give an agent a command over MQTT, and wait for its result."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name}: it is no agent's id, nor GROUP/NODE.")
    values = _own_options(command, context.params)
    labels = checked_labels(condition or "", severity, bearing or "")
    if condition and not (kept_for or fresh_s):
        raise InputError("--condition would label samples and alarms alike. Add --kept-for.")
    if fresh_s and (kept_for or last):
        raise InputError("--fresh-s takes new windows, so leave out --kept-for and --last.")
    content = b""
    if file:
        with file.open("rb") as opened:
            content = opened.read(MOST_MODEL_BYTES + 1)
        values |= model_keys(content, file)
    sender = sender or f"{local_user()}@{socket.gethostname()}"
    order = command_of(values | {"command": command, "sender": sender, "note": note})
    with RemoteAgent(broker_settings(config, context), name, timeout) as agent:
        said = agent.run(order, content)
        if out:
            _summarise(save_fetched(out, name, agent.download, labels), out)
        else:
            print(printable(f"{name}: {said}"))


def _own_options(command: str, params: dict[str, Any]) -> dict[str, Any]:
    """Those that the agent gets. One of another command is an error, never passed over."""
    if command not in OPTIONS:
        raise InputError(f"{command}: there is no such command. Give one of {', '.join(OPTIONS)}.")
    sent, local = OPTIONS[command]
    every = {key for groups in OPTIONS.values() for group in groups for key in group}
    given = {key for key in every if params[key] is not None}
    for key in sorted(given - {*sent, *local}):
        raise InputError(f"`{command}` takes no {_spelt(key)}.")
    if command in NEEDED and NEEDED[command] not in given:
        raise InputError(f"`{command}` needs {_spelt(NEEDED[command])}.")
    return {key: params[key] for key in sent if key in given}


def _spelt(key: str) -> str:
    return "FILE" if key == "file" else f"--{key.replace('_', '-')}"


def _summarise(saved: Saved, folder: Path) -> None:
    known = f"; {saved.known} were there already, and keep their labels" if saved.known else ""
    print(printable(f"Recordings added to {folder / MANIFEST}: {saved.new}{known}."))
    if saved.unlabelled:
        print("Fill in `condition` there before training.")
