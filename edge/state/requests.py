"""`reset` and `accept`, left as files for whoever holds the state to carry out."""

import os
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from edge.atomic import write_atomically
from edge.versions import check_format

FORMAT_VERSION = 1


class Reset(BaseModel):
    format_version: int = FORMAT_VERSION
    bearing: str | None = None
    component: str | None = None  # if only this one was renewed


class Accept(BaseModel):
    format_version: int = FORMAT_VERSION
    note: str = ""  # when, and in the user's words why


RequestT = TypeVar("RequestT", Reset, Accept)


class RequestFile(Generic[RequestT]):
    def __init__(self, folder: Path, kind: type[RequestT]) -> None:
        self._path = folder / f"{kind.__name__.lower()}-request"
        self._kind: type[RequestT] = kind

    def write(self, request: RequestT) -> None:
        write_atomically(self._path, request.model_dump_json().encode())

    def is_waiting(self) -> bool:
        return os.path.lexists(self._path)

    def read(self) -> RequestT:
        """A damaged one is still a request."""
        try:
            request = self._kind.model_validate_json(self._path.read_bytes())
        except ValidationError:
            return self._kind()
        check_format(self._path, "request", request.format_version, FORMAT_VERSION)
        return request

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
