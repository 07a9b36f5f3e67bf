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
    name: Annotated[str, typer.Argument(metavar="ID", help="The agent's id, as `watch` shows it.")],
    command: Annotated[
        str, typer.Argument(metavar="COMMAND", help=f"One of {', '.join(OPTIONS)}.")
    ],
    file: Annotated[
        Path | None, typer.Argument(help="For `model`: the model file to send.")
    ] = None,
    note: Annotated[
        str, typer.Option(metavar="TEXT", help="Say why. It is published with the event.")
    ] = "",
    sender: Annotated[
        str | None, typer.Option(metavar="NAME", help="Your name. The default is USER@HOST.")
    ] = None,
    minutes: Annotated[
        float | None,
        typer.Option(metavar="N", help="For `maintenance`: how long the pause lasts. 0 ends it."),
    ] = None,
    bearing: Annotated[
        str | None,
        typer.Option(metavar="ID", help="For `reset` and `fetch`: your own name for the bearing."),
    ] = None,
    component: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For `acknowledge`, `accept` and `reset`: apply it only to this bearing or shaft.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            file_okay=False,
            help="For `fetch`: the folder to save the recordings in.",
        ),
    ] = None,
    last: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="For `fetch`: how many of the newest recordings to get. The default is 20.",
        ),
    ] = None,
    kept_for: Annotated[
        str | None,
        typer.Option(
            metavar="REASON",
            help="For `fetch`: get only those kept for this reason, such as sample or alarm.",
        ),
    ] = None,
    fresh_s: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="For `fetch`: record this many seconds now, in place of kept recordings.",
        ),
    ] = None,
    condition: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For `fetch`: label the recordings, as `record` does."),
    ] = None,
    severity: Annotated[
        float | None, typer.Option(metavar="SIZE", help="For `fetch`: the size of the damage.")
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0, help="How many seconds to wait for each answer."),
    ] = 30,
    config: Annotated[Path | None, typer.Option(metavar="CONFIG", help=CONFIG_HELP)] = None,
) -> None:
    """Send a command to an agent over MQTT, and wait for the result."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name}: it is neither an agent's id nor a Sparkplug GROUP/NODE.")
    values = _own_options(command, context.params)
    labels = checked_labels(condition or "", severity, bearing or "")
    if condition and not (kept_for or fresh_s):
        raise InputError(
            "--condition would give routine samples and alarms the same label. Add --kept-for."
        )
    if fresh_s and (kept_for or last):
        raise InputError("--fresh-s records new windows, so leave out --kept-for and --last.")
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
    """The options that the agent gets. An option of another command is an error."""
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
        print("Fill in its `condition` column before training.")
