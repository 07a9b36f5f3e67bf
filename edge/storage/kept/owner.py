"""Kept windows belong to one id. A cloned card brings another motor's, which are set aside."""

import itertools
import logging
from pathlib import Path

from edge.atomic import write_atomically
from edge.errors import SpallwatchError
from edge.publish.identity import file_tag

OWNER_FILE = ".agent-id"
log = logging.getLogger(__name__)


def claim(folder: Path, agent_id: str) -> None:
    """Afterwards the folder is this id's, or is not there. One that names no id is adopted."""
    real = folder.resolve()  # a link to another disk stays one
    mark = real / OWNER_FILE
    if mark.exists():
        if (owner := _owner(mark)) == agent_id:
            return
        _set_aside(real, owner, agent_id)
    if not real.exists():
        for waiting in sorted(real.parent.glob(f"kept-{file_tag(agent_id)}-*"))[:1]:
            waiting.rename(real)
            log.info("%s: took back the kept windows of %s", waiting, agent_id)
    if real.exists():
        write_atomically(mark, agent_id.encode())


def belongs_to(folder: Path, agent_id: str) -> bool:
    """As `claim` would find, but it changes nothing."""
    mark = folder / OWNER_FILE
    return not mark.exists() or _owner(mark) == agent_id


def _owner(mark: Path) -> str:
    return mark.read_text("utf-8", errors="replace").strip("\r\n")


def make_claimed(folder: Path, agent_id: str) -> None:
    claim(folder, agent_id)
    if not folder.exists():
        folder.resolve().mkdir()
        claim(folder, agent_id)


def _set_aside(folder: Path, owner: str, agent_id: str) -> None:
    names = (f"kept-{file_tag(owner)}-{number}" for number in itertools.count(1))
    aside = next(each for each in map(folder.with_name, names) if not each.exists())
    try:
        folder.rename(aside)
    except OSError as error:
        raise SpallwatchError(
            f"{folder}: it holds the windows of {owner!a}, not of {agent_id}, and cannot be "
            f"renamed ({error.strerror}). Move all that is in it away, {OWNER_FILE} too."
        ) from error
    log.warning("Moved the kept windows of %a to %s, as this agent is %s.", owner, aside, agent_id)
