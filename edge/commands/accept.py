"""`spallwatch accept`: I have inspected it, and this is how it runs now."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from edge.commands.stored_state import changing, local_user, wait_until
from edge.config import AgentConfig
from edge.errors import InputError
from edge.settings import load_settings
from edge.state.record import Record
from edge.state.requests import Accept, Answer
from edge.state.store import RECORD, Store
from edge.terminal import printable

LONGEST_NOTE = 200  # it goes out in every message


def accept(
    config: Annotated[Path, typer.Argument(help="The agent's config file.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="What you found, for `reason`.")] = "",
) -> None:
    """Take how the machine runs now as its baseline. Further growth raises the state again."""
    note = printable(" ".join(note.split()))
    if len(note) > LONGEST_NOTE:
        raise InputError(f"--note has {len(note)} characters. Keep it to {LONGEST_NOTE}.")
    store = Store(load_settings(config, AgentConfig).own_dir)
    with changing(store):
        record = store.read_if_whole(RECORD, Record)
        if not (record and record.memory.has_verdict):
            raise InputError(
                f"{store.folder}: there is no verdict to accept yet. Let the agent judge the "
                "running machine first."
            )
        when = f"on {datetime.now(UTC):%Y-%m-%d}"
        answer = Answer(command="accept", sender=local_user(), note=note)
        store.accepts.write(Accept(note=f"{when} ({note})" if note else when, answer=answer))
        if store.lock():
            store.unlock()
            print("Accepted. The agent will carry it out when it starts.")
        elif wait_until(lambda: not store.accepts.is_waiting()):
            print("Accepted. Further growth raises the state again.")
        else:
            print("Accepted. The running agent will carry it out with its next window.")
