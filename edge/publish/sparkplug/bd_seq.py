"""bdSeq, which pairs a death with its birth, counted over restarts."""

import json
import logging
from pathlib import Path

from edge.atomic import write_atomically
from edge.versions import NewerFormat, check_format

FORMAT_VERSION = 1
log = logging.getLogger(__name__)


class BdSeq:
    """A fault of its file is logged and no more: a host copes with a count that starts over."""

    def __init__(self, state_dir: Path) -> None:
        self.value = -1
        self._path = state_dir / "sparkplug.json"
        self._is_newer = False
        try:
            stored = json.loads(self._path.read_bytes())
            check_format(self._path, "bdSeq", stored["format"], FORMAT_VERSION)
            self.value = int(stored["bd_seq"])
        except NewerFormat as error:
            self._is_newer = True
            log.error("%s Until then, bdSeq is not kept.", error)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, LookupError, TypeError) as error:
            log.warning("%s: cannot read it (%s), so bdSeq starts at 0", self._path, error)

    def advance(self) -> None:
        self.value = (self.value + 1) % 256
        if self._is_newer:
            return
        content = json.dumps({"format": FORMAT_VERSION, "bd_seq": self.value})
        try:
            write_atomically(self._path, content.encode())
        except OSError as error:
            log.warning("%s: cannot save bdSeq: %s", self._path, error.strerror)
