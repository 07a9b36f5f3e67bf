"""`spallwatch maintenance`: someone is working on the machine, so judge nothing for a while."""

from pathlib import Path
from typing import Annotated

import typer

from edge.config import AgentConfig
from edge.errors import InputError
from edge.settings import load_settings
from edge.storage.requests import LONGEST_MAINTENANCE_MINUTES, Maintenance, RequestFile
from edge.storage.store import Store
from spallwatch.cli.stored_state import changing, local_answer, wait_until


def maintenance(
    config: Annotated[Path, typer.Argument(help="The agent's config file.")],
    minutes: Annotated[float, typer.Option(metavar="N", help="From now; 0 ends it.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="What is being done.")] = "",
) -> None:
    """Judge and learn nothing for a while. A held warning or alarm stands."""
    if not 0 <= minutes <= LONGEST_MAINTENANCE_MINUTES:
        raise InputError(f"--minutes must be from 0 to {LONGEST_MAINTENANCE_MINUTES}.")
    request = Maintenance(minutes=minutes, answer=local_answer("maintenance", note))
    store = Store(load_settings(config, AgentConfig).own_dir)
    if not store.folder.exists():
        # Making the folder here, perhaps as root, could lock the service out of it.
        raise InputError(f"no agent has kept state in {store.folder}. Start it first.")
    done = f"Nothing is judged for {minutes:g} min." if minutes else "Maintenance is ended."
    with changing(store):
        requests = RequestFile(store.folder, Maintenance)
        requests.write(request)
        if store.lock():
            store.unlock()
            print(f"{done} The agent is not running, and will keep to that when it starts.")
        elif wait_until(lambda: not requests.is_waiting()):
            print(done)
        else:
            print(f"{done} The running agent will take it up with its next window.")
