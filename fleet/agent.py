"""What is known of one agent."""

import bisect
import time
from itertools import pairwise

from pydantic import BaseModel, Field

from edge.messages.fields import Message
from edge.subscribe.agent_view import WatchedAgent, keeping_held_codes
from fleet.periods import DAY_MS

MOST_RUNS = 10
MOST_RANGES = 50
CLOCK_SLACK_MS = 300_000
_OF_HELD_STATE = ("fault", "bearing", "machine_fault", "since_ts", "trend", "advice")


class ReceivedSeqs(BaseModel):
    """Which of an agent's messages have come, so that none counts twice and a loss shows."""

    ranges: dict[str, list[tuple[int, int]]] = {}  # first and last `seq`, by `boot_id`
    count: int = 0
    given_up: int = 0  # missing from gaps that are no longer listed
    gap_ms: int = 0  # when the last gap opened
    missing_before: int = 0  # when a day had last passed with no gap

    @property
    def missing(self) -> int:
        return self.given_up + sum(map(_between, self.ranges.values()))

    def missing_lately(self, now_ms: int) -> int:
        return max(0, self.missing - self.missing_before) if now_ms - self.gap_ms < DAY_MS else 0

    def add(self, boot_id: str, seq: int, now_ms: int, *, is_late: bool) -> bool:
        """False if it has come before."""
        missing = self.missing
        if self.ranges and boot_id not in self.ranges and not is_late:
            self.ranges[boot_id] = [(-1, -1)]  # it began while we listened, so all of it is due
        is_new = self._insert(boot_id, seq)
        if self.missing > missing:
            if now_ms - self.gap_ms >= DAY_MS:
                self.missing_before = missing
            self.gap_ms = now_ms
        return is_new

    def _insert(self, boot_id: str, seq: int) -> bool:
        ranges = self.ranges[boot_id] = self.ranges.pop(boot_id, [])  # the last heard goes last
        at = bisect.bisect(ranges, seq, key=lambda each: each[0])
        if at and seq <= ranges[at - 1][1]:
            return False
        first = last = seq
        if at < len(ranges) and ranges[at][0] == seq + 1:
            last = ranges.pop(at)[1]
        if at and ranges[at - 1][1] == seq - 1:
            first = ranges.pop(at := at - 1)[0]
        ranges.insert(at, (first, last))
        if len(ranges) > MOST_RANGES:
            self.given_up += _between(ranges[:2])
            ranges[:2] = [(ranges[0][0], ranges[1][1])]
        if len(self.ranges) > MOST_RUNS:
            self.given_up += _between(self.ranges.pop(next(iter(self.ranges))))
        self.count += 1
        return True


def _between(ranges: list[tuple[int, int]]) -> int:
    return sum(after[0] - before[1] - 1 for before, after in pairwise(ranges))


class SparkplugState(BaseModel):
    """Data holds only changes, so each message is laid over those before it."""

    seq: int | None = None  # of the last payload; None until a birth, and after a missed one
    live: Message = {}
    replayed: Message = {}


class Record(BaseModel):
    """The part that outlasts a restart."""

    health: Message = {}
    components: dict[str, Message] = {}  # by their level of the topic
    seen_ms: int | None = None
    clock_errors_ms: dict[str, int] = {}  # how far its unset clock was behind ours, by `boot_id`
    received: ReceivedSeqs = Field(default_factory=ReceivedSeqs)
    sparkplug: SparkplugState | None = None


class Agent:
    def __init__(self, name: str, record: Record, info: dict[str, str]) -> None:
        self.name, self.record = name, record
        self.watched = WatchedAgent(time.monotonic())
        self.asked_for_birth_at: float | None = None
        self.set_info(info)
        self.note_gap()

    def set_info(self, info: dict[str, str]) -> None:
        self.info = info
        stated = info.get("interval_s", "")
        if stated.replace(".", "", 1).isdecimal():
            self.watched.note_info({"interval_s": float(stated)})

    def note_gap(self) -> None:
        """Its held codes stand, but its state is not known until it is sent again."""
        self.watched.values = {k: v for k, v in self.record.health.items() if k != "state"}

    def note_health(self, health: Message, now_ms: int, is_present: bool) -> None:
        """One that has waited at the broker says nothing of the present."""
        record = self.record
        health = keeping_held_codes(health, record.health)
        if is_present and not _has_right_time(health, now_ms):
            errors_ms = record.clock_errors_ms | {health["boot_id"]: now_ms - health["ts"]}
            record.clock_errors_ms = dict(list(errors_ms.items())[-MOST_RUNS:])
        record.health = health
        self.note_gap()
        if is_present:
            self.watched.note(health, time.monotonic())
        record.seen_ms = now_ms if is_present else self.time_of(health, now_ms)

    def note_held_codes(self, codes: Message) -> None:
        """They came with no health message, so what was said of other codes no longer holds."""
        if any(self.record.health.get(key) != code for key, code in codes.items()):
            self.record.health = self.record.health | dict.fromkeys(_OF_HELD_STATE) | codes
            self.note_gap()

    def time_of(self, message: Message, now_ms: int) -> int:
        """By our clock, if the agent's is not set or runs ahead, and its error is known."""
        ts_ms: int = message["ts"]
        if _has_right_time(message, now_ms):
            return ts_ms
        return max(0, min(ts_ms + self.record.clock_errors_ms.get(message["boot_id"], 0), now_ms))


def _has_right_time(message: Message, now_ms: int) -> bool:
    return bool(message["clock_synced"] and message["ts"] <= now_ms + CLOCK_SLACK_MS)
