"""`spallwatch reset`: start afresh after a bearing change."""

from pathlib import Path
from typing import Annotated

import typer

from edge.config import AgentConfig
from edge.settings import load_settings
from edge.storage.answering import reset_request
from edge.storage.state import Record
from edge.storage.store import RECORD, Store
from edge.terminal import printable
from spallwatch.cli.stored_state import changing, local_answer, wait_until


def reset(
    config: Annotated[Path, typer.Argument(help="The agent's config file.")],
    bearing: Annotated[
        str | None, typer.Option(metavar="ID", help="Your name for the new bearing.")
    ] = None,
    component: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one bearing or shaft that was renewed.")
    ] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="What was done, for the history.")] = "",
) -> None:
    """Archive the baseline, and clear the alarm and the trend. The history is kept."""
    answer = local_answer("reset", note)
    store = Store(load_settings(config, AgentConfig).own_dir)
    if not store.folder.exists():
        # Making the folder here, perhaps as root, could lock the service out of it.
        print(f"Nothing to reset: no agent has kept state in {store.folder}.")
        return
    with changing(store):
        request = reset_request(store.read_if_whole(RECORD, Record), answer, bearing, component)
        store.resets.write(request)
        is_done = wait_until(lambda: _carry_out(store))
    if is_done and request.component:
        print(f"Reset {printable(request.component)}. Any other component's alarm stands.")
    elif is_done:
        print(f"Reset. The alarm and the trend are cleared; the old state is in {store.folder}.")
    else:
        print("Reset requested. The running agent will carry it out with its next window.")


def _carry_out(store: Store) -> bool:
    """A running agent holds the lock, and does the work itself."""
    if store.lock():
        try:
            if store.resets.is_waiting():
                store.reset()
        finally:
            store.unlock()
    return not store.resets.is_waiting()
