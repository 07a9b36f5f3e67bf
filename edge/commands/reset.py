"""`spallwatch reset`: start afresh after a bearing change."""

from pathlib import Path
from typing import Annotated

import typer

from edge.commands.stored_state import changing, local_user, wait_until
from edge.config import AgentConfig
from edge.errors import InputError
from edge.settings import load_settings
from edge.state.record import Record
from edge.state.requests import Answer, Reset
from edge.state.store import RECORD, Store
from edge.terminal import printable


def reset(
    config: Annotated[Path, typer.Argument(help="The agent's config file.")],
    bearing: Annotated[
        str | None, typer.Option(metavar="ID", help="Your name for the new bearing.")
    ] = None,
    component: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one bearing or shaft that was renewed.")
    ] = None,
) -> None:
    """Archive the baseline, and clear the alarm and the trend. The history is kept."""
    store = Store(load_settings(config, AgentConfig).own_dir)
    if not store.folder.exists():
        # Making the folder here, perhaps as root, could lock the service out of it.
        print(f"Nothing to reset: no agent has kept state in {store.folder}.")
        return
    with changing(store):
        record = store.read_if_whole(RECORD, Record)
        names = list(record.memory.every_alarm) if record else []
        if component is not None and component not in names:
            raise InputError(
                f"--component {component}: the agent has {', '.join(names) or 'none'}."
            )
        # Naming a bearing of the machine file must never clear another's alarm.
        component = component or (bearing if bearing in names else None)
        note = f"new bearing {printable(bearing)}" if bearing and bearing != component else ""
        answer = Answer(command="reset", component=component, sender=local_user(), note=note)
        store.resets.write(Reset(bearing=bearing, component=component, answer=answer))
        is_done = wait_until(lambda: _carry_out(store))
    if is_done and component:
        print(f"Reset {printable(component)}. Any other component's alarm stands.")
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
