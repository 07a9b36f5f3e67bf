"""`spallwatch accept`: I have inspected it, and this is how it runs now."""

from pathlib import Path
from typing import Annotated

import typer

from edge.config import AgentConfig
from edge.settings import load_settings
from edge.storage.answering import accept_request
from edge.storage.state import Record
from edge.storage.store import RECORD, Store
from spallwatch.cli.stored_state import changing, local_answer, wait_until


def accept(
    config: Annotated[Path, typer.Argument(help="The agent's config file.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="What you found, for `reason`.")] = "",
) -> None:
    """Take how the machine runs now as its baseline. Further growth raises the state again."""
    answer = local_answer("accept", note)
    store = Store(load_settings(config, AgentConfig).own_dir)
    with changing(store):
        store.accepts.write(accept_request(store.read_if_whole(RECORD, Record), answer))
        if store.lock():
            store.unlock()
            print("Accepted. The agent will carry it out when it starts.")
        elif wait_until(lambda: not store.accepts.is_waiting()):
            print("Accepted. Further growth raises the state again.")
        else:
            print("Accepted. The running agent will carry it out with its next window.")
