"""What is known of one agent."""

import time

from pydantic import BaseModel, Field

from edge.messages.fields import Message
from edge.subscribe.agent_view import WatchedAgent, keeping_held_codes
from fleet.received_seqs import MOST_RUNS, ReceivedSeqs

CLOCK_SLACK_MS = 300_000
_OF_HELD_STATE = ("fault", "bearing", "machine_fault", "since_ts", "trend", "advice")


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
