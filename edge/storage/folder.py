"""Folders that more than one process uses."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import InputError, SpallwatchError

RUN_LOCK = "run.lock"
ACCESS_FIX = (
    "Set `state_dir` to a folder that this user may write. For the service's own, join the "
    "group spallwatch and log in again."
)


@contextmanager
def opened(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def state_dir_problem(state_dir: Path) -> str | None:
    """Why `run` could not make or write the folder. Changes nothing."""
    nearest = next(each for each in (state_dir, *state_dir.parents) if os.path.lexists(each))
    if not os.access(nearest, os.W_OK | os.X_OK):
        return f"{nearest} is not a folder that this user may write"
    return None if nearest.is_dir() else f"{nearest} is not a folder"


def _has_turned_read_only(state_dir: Path) -> bool:
    """As a worn SD card does. The agent can still judge and publish, and reports the trouble."""
    return os.path.lexists(state_dir / RUN_LOCK) and bool(
        os.statvfs(state_dir).f_flag & os.ST_RDONLY
    )


def is_held(state_dir: Path) -> bool:
    """Whether an agent runs there. To a user who is shut out, the service may."""
    try:
        with opened(state_dir / RUN_LOCK) as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except PermissionError:
        return "NOTIFY_SOCKET" not in os.environ
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def holding(state_dir: Path) -> Iterator[None]:
    """Makes the folder and keeps other agents out of it. A crash lets go of it too."""
    problem = state_dir_problem(state_dir)
    if problem and not _has_turned_read_only(state_dir):
        raise InputError(f"state_dir: {problem}. {ACCESS_FIX}")
    state_dir.mkdir(parents=True, exist_ok=True)
    with opened(state_dir / RUN_LOCK, os.O_RDONLY | os.O_CREAT) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SpallwatchError(
                f"{state_dir}: another `spallwatch run` is using it. Stop that one "
                "(`systemctl stop spallwatch`), or give this config a `state_dir` of its own."
            ) from None
        yield
