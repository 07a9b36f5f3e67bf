"""Entries on their way to the history's file. No trouble with it reaches the agent."""

import logging
import sqlite3
from collections import deque
from collections.abc import Iterator
from typing import Any

from edge.errors import SpallwatchError
from edge.messages.event import Entry
from edge.storage.clock import Clock
from edge.storage.database import is_damage
from edge.storage.history.file import EntryT, HistoryFile, Row, Table

log = logging.getLogger(__name__)

TROUBLE = (OSError, sqlite3.Error, SpallwatchError)
# While the disk takes nothing, the newest of each table wait in memory, up to this.
WAITING_BYTES = 2**19


class Writer:
    def __init__(self, file: HistoryFile, clock: Clock) -> None:
        self.problem: str | None = None
        self._file, self._clock = file, clock
        self._waiting: dict[Table[Any], deque[Row]] = {}
        self._emptied: set[Table[Any]] = set()
        self._has_restamped = False

    @property
    def can_restamp(self) -> bool:
        return self._clock.is_set and not self._has_restamped

    def add(self, table: Table[Any], entry: Entry, key: str | None = None) -> None:
        row = Row.of(entry, self._clock.unset_origin(entry.ts_ms), key)
        rows = self._waiting.setdefault(table, deque(maxlen=table.most))
        rows.append(row)
        self._has_restamped &= row.boot is None
        while len(rows) > 1 and sum(len(each.body) for each in rows) > WAITING_BYTES:
            rows.popleft()

    def empty(self, table: Table[Any]) -> None:
        self._emptied.add(table)
        self._waiting.pop(table, None)

    def entries(self, table: Table[EntryT], last: int | None = None) -> Iterator[EntryT]:
        """Newest first, with those that wait."""
        rows = reversed(self._waiting.get(table, ()))
        yield from filter(None, [row.entry(table.kind) for row in rows])
        try:
            if table not in self._emptied:
                yield from self._file.entries(table, last)
        except TROUBLE as error:
            self._note(error)

    def flush(self) -> None:
        try:
            try:
                self._write()
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                self._file.is_damaged = True
                self._write()
        except TROUBLE as error:
            self._note(error)

    def _write(self) -> None:
        if self._file.is_damaged:
            aside = self._file.salvage()
            log.warning(
                "The history was damaged. What is whole is kept; the old file is %s.", aside
            )
        restamps = self.can_restamp
        added = {table: list(rows) for table, rows in self._waiting.items()}
        self._file.write(added, self._emptied, self._clock.correction_ms if restamps else None)
        self._waiting, self._emptied, self.problem = {}, set(), None
        self._has_restamped |= restamps

    def _note(self, error: Exception) -> None:
        cause = getattr(error, "strerror", None) or error
        problem = (
            str(error) if isinstance(error, SpallwatchError) else f"{self._file.path}: {cause}"
        )
        if not self.problem:
            log.warning("The history cannot be kept: %s", problem)
        self.problem = problem
