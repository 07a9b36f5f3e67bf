"""A JSON file of the agent's that it can do without."""

import json
import logging
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from edge.atomic import write_atomically
from edge.errors import NewerFormat, check_format

log = logging.getLogger(__name__)
T = TypeVar("T", bound=BaseModel)


class SmallFile:
    """A fault is logged and no more, and a later release's file is left as it is."""

    def __init__(
        self, path: Path, kind: str, version: int, *, version_key: str = "format_version"
    ) -> None:
        self._path, self._kind = path, kind
        self._version, self._version_key = version, version_key
        self._is_newer = False

    def load(self, shape: type[T]) -> T | None:
        try:
            content = json.loads(self._path.read_bytes())
            check_format(self._path, self._kind, content[self._version_key], self._version)
            return shape.model_validate(content)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except NewerFormat as error:
            self._is_newer = True
            log.error("%s", error)
        except (OSError, ValueError, LookupError, TypeError):
            log.warning("%s: cannot read it, so the %s starts anew", self._path, self._kind)
        return None

    def save(self, stored: BaseModel) -> None:
        if self._is_newer:
            return
        content = {self._version_key: self._version, **stored.model_dump(mode="json")}
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, json.dumps(content).encode())
        except OSError as error:
            log.warning("%s: cannot save it: %s", self._path, error.strerror)
