"""`reset`, `accept` and `maintenance`, left as files for whoever holds the state to carry out."""

import os
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, Field, ValidationError

from edge.atomic import write_atomically
from edge.errors import check_format

FORMAT_VERSION = 1
ANSWERS_KEPT = 20
LONGEST_NOTE = 200  # it may go out in every message
LONGEST_MAINTENANCE_MINUTES = 1440


class Answer(BaseModel):
    """Who gave a command and why, for the history."""

    command: str
    component: str | None = None
    sender: str = ""
    note: str = ""
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:16])
    ts_ms: int = Field(default_factory=lambda: time.time_ns() // 1_000_000)


def with_answer(answers: Sequence[Answer], answer: Answer) -> list[Answer]:
    """A request that is carried out again after a crash is still one answer."""
    return [*(each for each in answers if each.id != answer.id), answer][-ANSWERS_KEPT:]


def answers_after(known_id: str | None, answers: Sequence[Answer]) -> Sequence[Answer]:
    ids = [each.id for each in answers]
    return answers[ids.index(known_id) + 1 :] if known_id in ids else answers


class Reset(BaseModel):
    format_version: int = FORMAT_VERSION
    bearing: str | None = None
    component: str | None = None  # if only this one was renewed
    answer: Answer = Field(default_factory=lambda: Answer(command="reset"))


class Accept(BaseModel):
    format_version: int = FORMAT_VERSION
    note: str = ""  # when, and in the user's words why
    answer: Answer = Field(default_factory=lambda: Answer(command="accept"))


class Maintenance(BaseModel):
    format_version: int = FORMAT_VERSION
    minutes: float = Field(
        default=0, ge=0, le=LONGEST_MAINTENANCE_MINUTES
    )  # from the answer's time
    answer: Answer = Field(default_factory=lambda: Answer(command="maintenance"))


RequestT = TypeVar("RequestT", Reset, Accept, Maintenance)


class RequestFile(Generic[RequestT]):
    def __init__(self, folder: Path, kind: type[RequestT], name: str = "") -> None:
        self._path = folder / (name or f"{kind.__name__.lower()}-request")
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
