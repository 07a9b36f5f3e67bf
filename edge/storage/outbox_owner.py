"""An outbox belongs to one id. A cloned card brings another's messages, which are set aside."""

import itertools
import logging
import zlib
from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel, ValidationError

from edge.publish.identity import file_tag
from edge.storage.outbox_file import ALL, OutboxFile

log = logging.getLogger(__name__)


class _Addressed(BaseModel):
    id: str


def open_for(agent_id: str, path: Path) -> OutboxFile:
    """It holds only this id's messages. What was set aside for the id is taken back."""
    owner = zlib.crc32(agent_id.encode()) >> 1 | 1
    file = OutboxFile(path)
    try:
        if file.count == 0 or file.owner != owner:
            _set_others_aside(file, agent_id, path)
            waiting = sorted(path.parent.glob(f"outbox-{file_tag(agent_id)}-*.sqlite"))
            if waiting and file.count == 0:
                file.close()
                waiting[0].replace(path)
                log.info("%s: took back the messages of %s", waiting[0], agent_id)
                file = OutboxFile(path)
            file.claim(owner)
    except BaseException:
        file.close()
        raise
    return file


def _set_others_aside(file: OutboxFile, agent_id: str, path: Path) -> None:
    numbers = defaultdict(list)
    for number, payload in file.read(-ALL, ALL):
        try:
            numbers[_Addressed.model_validate_json(payload or b"").id].append(number)
        except ValidationError:  # damaged: the outbox counts it when its turn comes
            continue
    for other in numbers.keys() - {agent_id}:
        names = (f"outbox-{file_tag(other)}-{n}.sqlite" for n in itertools.count(1))
        aside = next(each for each in map(path.with_name, names) if not each.exists())
        file.copy(numbers[other], aside)
        file.update({}, numbers[other], 0, -ALL)
        log.warning(
            "Moved %d undelivered messages of %s to %s. They go out if that id runs here again.",
            len(numbers[other]),
            ascii(other),
            aside,
        )
