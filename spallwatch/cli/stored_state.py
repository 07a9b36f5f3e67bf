"""Reaching an agent's state from another command, whether it runs or not."""

import getpass
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import InputError, SpallwatchError
from edge.storage.requests import LONGEST_NOTE, Answer
from edge.storage.store import Store
from edge.terminal import one_line, printable

WAIT_S = 15
POLL_S = 0.05


@contextmanager
def changing(store: Store) -> Iterator[None]:
    os.umask(0o022)  # the agent is another user, and must be able to read what this writes
    try:
        store.check_versions()
        yield
    except PermissionError as error:
        raise InputError(
            f"{store.folder}: {error.strerror}. Run this as the agent's user, or with sudo."
        ) from error
    except OSError as error:
        raise SpallwatchError(
            f"{store.folder}: {error.strerror}. See to that disk, then run this again."
        ) from error


def local_answer(command: str, note: str) -> Answer:
    note = one_line(note)
    if len(note) > LONGEST_NOTE:
        raise InputError(f"--note has {len(note)} characters. Keep it to {LONGEST_NOTE}.")
    return Answer(command=command, sender=local_user(), note=note)


def local_user() -> str:
    try:
        return printable(os.environ.get("SUDO_USER") or getpass.getuser())
    except (KeyError, OSError):  # as in a container, whose user has no name
        return f"user {os.getuid()}"


def check_readable(folder: Path) -> None:
    """To a user who is shut out, the state would seem not to be there."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not os.access(nearest, os.R_OK | os.X_OK):
        raise InputError(
            f"{nearest}: this user may not read it. Run this with sudo, or join the group "
            "spallwatch and log in again."
        )


def wait_until(is_done: Callable[[], bool]) -> bool:
    """False if a running agent has not come to its next window in time."""
    for _ in range(round(WAIT_S / POLL_S)):
        if is_done():
            return True
        time.sleep(POLL_S)
    return False
