"""`spallwatch reset`: start afresh after a bearing change."""

import os
import time
from pathlib import Path
from typing import Annotated

import typer

from edge.config import AgentConfig
from edge.errors import InputError
from edge.settings import load_settings
from edge.state.store import Store

WAIT_S = 15
POLL_S = 0.05


def reset(
    config: Annotated[Path, typer.Argument(help="The agent's config file.")],
    bearing: Annotated[
        str | None, typer.Option(metavar="ID", help="Your name for the new bearing.")
    ] = None,
) -> None:
    """Archive the baseline, and clear the alarm and the trend. The agent may be running."""
    store = Store(load_settings(config, AgentConfig).own_dir)
    if not store.folder.exists():
        # Making the folder here, perhaps as root, could lock the service out of it.
        print(f"Nothing to reset: no agent has kept state in {store.folder}.")
        return
    os.umask(0o022)  # the agent is another user, and must be able to read what this writes
    try:
        store.check_versions()
        store.request_reset(bearing)
        is_done = _carry_out(store)
    except OSError as error:
        raise InputError(
            f"{store.folder}: {error.strerror}. Run this as the agent's user, or with sudo."
        ) from error
    if is_done:
        print(f"Reset. The alarm and the trend are cleared; the old state is in {store.folder}.")
    else:
        print("Reset requested. The running agent will carry it out with its next window.")


def _carry_out(store: Store) -> bool:
    """A running agent holds the lock, and does the work itself."""
    for _ in range(round(WAIT_S / POLL_S)):
        if store.lock():
            try:
                if store.is_reset_requested():
                    store.reset()
            finally:
                store.unlock()
        if not store.is_reset_requested():
            return True
        time.sleep(POLL_S)
    return False
