"""`spallwatch accept`, `reset` and `maintenance`: commands for the agent on this computer."""

import getpass
import os
import time
from pathlib import Path
from typing import Annotated

import typer

from edge.basis import agents_state
from edge.config import AgentConfig
from edge.errors import InputError, SpallwatchError
from edge.messages.command import AnswerCommand, ResetCommand, command_of
from edge.settings import load_settings
from edge.storage.folder import check_access, holding, is_held
from edge.storage.state import REQUEST
from edge.terminal import printable

WAIT_S = 15
POLL_S = 0.05

ConfigArgument = Annotated[Path, typer.Argument(help="The agent's config file.")]


def accept(
    config: ConfigArgument,
    note: Annotated[str, typer.Option(metavar="TEXT", help="What you found, for `reason`.")] = "",
) -> None:
    """Take how the machine runs now as its baseline. Further growth raises the state again."""
    waits = _give(load_settings(config, AgentConfig), "accept", note=note)
    print(f"Accepted. {waits or 'Further growth raises the state again.'}")


def reset(
    config: ConfigArgument,
    bearing: Annotated[
        str | None, typer.Option(metavar="ID", help="Your name for the new bearing.")
    ] = None,
    component: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one bearing or shaft that was renewed.")
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="What was done, for the history.")] = "",
) -> None:
    """Archive the baseline, and clear the alarm and the trend. The history is kept."""
    agent = load_settings(config, AgentConfig)
    if not agents_state(agent).is_found:
        print(f"Nothing to reset: no agent has kept state in {agent.own_dir}.")
    elif waits := _give(agent, "reset", note=note, bearing=bearing or None, component=component):
        print(f"Reset requested. {waits}")
    elif renewed := agents_state(agent).record.answers[-1].component:
        print(f"Reset {printable(renewed)}. Any other component's alarm stands.")
    else:
        print(f"Reset. The alarm and the trend are cleared; the old state is in {agent.own_dir}.")


def maintenance(
    config: ConfigArgument,
    minutes: Annotated[float, typer.Option(metavar="N", help="From now; 0 ends it.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="What is being done.")] = "",
) -> None:
    """Judge and learn nothing for a while. A held warning or alarm stands."""
    waits = _give(load_settings(config, AgentConfig), "maintenance", note=note, minutes=minutes)
    done = f"Nothing is judged for {minutes:g} min." if minutes else "Maintenance is ended."
    print(f"{done} {waits}".strip())


def local_user() -> str:
    try:
        return printable(os.environ.get("SUDO_USER") or getpass.getuser())
    except (KeyError, OSError):  # as in a container, whose user has no name
        return f"user {os.getuid()}"


def _give(config: AgentConfig, name: str, **values: object) -> str:
    """Says when the command will be carried out; empty if it has been."""
    command = command_of(values | {"command": name, "sender": local_user()})
    state = agents_state(config)
    if isinstance(command, AnswerCommand):
        command = state.checked(command)
    if not config.own_dir.exists():
        # Making the folder here, perhaps as root, could lock the service out of it.
        raise InputError(f"no agent has kept state in {config.own_dir}. Start it first.")
    check_access(config.own_dir, os.W_OK)
    os.umask(0o022)  # the agent is another user, and must be able to read what this writes
    store, is_running = state.store, is_held(config.state_dir)
    if is_running and store.needs_migration:
        raise SpallwatchError("the running agent is an earlier release. Restart it first.")
    try:
        if isinstance(command, ResetCommand) and not is_running:
            with holding(config.state_dir):
                state = agents_state(config)
                state.reset(command)
                state.save()
            return ""
        store.put({(item := REQUEST + command.id): command})
    except OSError as error:
        fix = "See to that disk, then run this again."
        raise SpallwatchError(f"{store.folder}: {error.strerror}. {fix}") from error
    if not is_running:
        return "The agent is not running, and will carry it out when it starts."
    for _ in range(round(WAIT_S / POLL_S)):
        if not store.names(item):
            return ""
        time.sleep(POLL_S)
    return "The running agent will carry it out with its next window."
