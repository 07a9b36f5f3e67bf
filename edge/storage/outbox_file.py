"""The outbox's file: SQLite, in format 2.

`message` holds JSON health messages and events in the order of `number`, deflated with the preset
dictionary in `header`. `run_s` is the agent's running time, which no change of the clock moves.
`application_id` is a checksum of the id that all messages are known to have, or 0.

Format 1 is the same, but holds no events. Its reader would publish one as a health message, so such
a file becomes format 2 with the first message that is added.
"""

import sqlite3
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

from edge.errors import check_format
from edge.storage.compression import deflate, inflate

FORMAT_VERSION = 2
ALL = 2**60  # beyond every number and time
_TABLES = f"""
    BEGIN;
    CREATE TABLE header (dictionary BLOB, dropped INTEGER NOT NULL);
    INSERT INTO header VALUES (NULL, 0);
    CREATE TABLE message (number INTEGER PRIMARY KEY, run_s REAL NOT NULL, body BLOB NOT NULL);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class OutboxFile:
    """To its caller, the rows of earlier runs have numbers and times up to 0."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = db = sqlite3.connect(path, timeout=0)
        try:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            (version,) = db.execute("PRAGMA user_version").fetchone()
            check_format(path, "outbox", version, FORMAT_VERSION)
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                + (_TABLES if version == 0 else "")
            )
            if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it fails SQLite's check")
            self._dictionary, dropped = db.execute("SELECT * FROM header").fetchone()
            self.dropped = int(dropped)
            (self.owner,) = db.execute("PRAGMA application_id").fetchone()
            (self.count,) = db.execute("SELECT count(*) FROM message").fetchone()
            newest = db.execute("SELECT number, run_s FROM message ORDER BY number DESC LIMIT 1")
            base: tuple[int, float] = newest.fetchone() or (0, 0.0)
            self._base_number, self._base_s = base
        except BaseException:
            db.close()
            raise

    def read(self, after: int, before: int) -> Iterator[tuple[int, bytes | None]]:
        """Oldest first. A message that fails its checksum is None."""
        for number, body in self._db.execute(
            "SELECT number - ?, body FROM message WHERE number > ? AND number < ? ORDER BY number",
            (self._base_number, after + self._base_number, before + self._base_number),
        ):
            try:
                yield number, inflate(body, self._dictionary)
            except (zlib.error, TypeError):
                yield number, None

    def update(
        self,
        added: dict[int, tuple[float, bytes]],
        removed: Collection[int],
        dropped: int,
        keep_from_s: float,
    ) -> int:
        """All in one transaction. Returns how many messages were too old to keep."""
        dictionary = self._dictionary or next((payload for _, payload in added.values()), b"")
        with self._db as db:
            deleted = db.executemany(
                "DELETE FROM message WHERE number = ?", ((n + self._base_number,) for n in removed)
            ).rowcount
            db.executemany(
                "INSERT INTO message VALUES (?, ?, ?)",
                (
                    (number + self._base_number, run_s + self._base_s, deflate(body, dictionary))
                    for number, (run_s, body) in added.items()
                ),
            )
            if added and db.execute("PRAGMA user_version").fetchone() != (FORMAT_VERSION,):
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            expired = db.execute(
                "DELETE FROM message WHERE number < coalesce("
                "(SELECT number FROM message WHERE run_s >= ? ORDER BY number LIMIT 1), 1 << 62)",
                (keep_from_s + self._base_s,),
            ).rowcount
            total = self.dropped + dropped + expired
            if (dictionary, total) != (self._dictionary or b"", self.dropped):
                db.execute("UPDATE header SET dictionary = ?, dropped = ?", (dictionary, total))
        self._dictionary, self.dropped = dictionary, total
        self.count += len(added) - deleted - expired
        return expired

    def claim(self, owner: int) -> None:
        """A count of dropped messages is not handed on from another owner."""
        if self.owner not in (0, owner):
            self.update({}, (), -self.dropped, -ALL)
        if self.owner != owner:
            with suppress(sqlite3.OperationalError):  # a full disk: it is read through next time
                self._db.execute(f"PRAGMA application_id = {owner}")

    def copy(self, numbers: Collection[int], path: Path) -> None:
        """Makes a new outbox file of these messages alone."""
        draft = path.with_name("outbox.tmp")
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as db:
            self._db.backup(db)
            db.executescript("PRAGMA journal_mode = DELETE; CREATE TEMP TABLE kept (number);")
            with db:
                rows = ((number + self._base_number,) for number in numbers)
                db.executemany("INSERT INTO kept VALUES (?)", rows)
                db.execute("DELETE FROM message WHERE number NOT IN kept")
        draft.replace(path)

    def shrink(self) -> None:
        """Gives the space of a long outage back."""
        if self.count == 0 and self._db.execute("PRAGMA page_count").fetchone()[0] > 256:
            self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self) -> None:
        self._db.close()
