"""What changed, and what people did."""

from typing import Any, Literal

from edge.diagnosis.states import State
from edge.storage.history.entry import Entry
from edge.storage.history.status import ComponentStatus, Status
from edge.storage.requests import Answer

LASTING_MS = 60_000  # a loose wire can change the state with every window
DOUBTS = tuple(each.label for each in (State.UNSURE, State.SENSOR_FAULT, State.NO_SPEED))
PAUSES = tuple(each.label for each in (State.STOPPED, State.TRANSIENT, State.LEARNING))


class Event(Entry):
    kind: Literal["state", "trend", "doubt", "command", "agent"]
    what: str  # the new state or trend, the command, or what the agent did
    component: str | None = None
    fault: str | None = None
    level: int | None = None
    since_ms: int | None = None  # as the alarm state has it, by which the two are matched
    begins_state: bool = False  # unlike a rise within it
    reason: str = ""
    sender: str = ""  # of a command
    note: str = ""
    command_id: str | None = None
    result: Literal["done", "refused"] | None = None

    def as_message(self) -> dict[str, Any]:
        """The keys of the `event` topic, but for those that every message has."""
        own = self.model_dump(exclude={"ts_ms", "clock_synced", "since_ms", "begins_state"})
        return own | {"ts": self.ts_ms}


def event_of(answer: Answer, ts_ms: int) -> Event:
    said = answer.model_dump(include={"component", "sender", "note"})
    return Event(
        ts_ms=ts_ms,
        kind="command",
        what=answer.command,
        command_id=answer.id,
        result="done",
        **said,
    )


class Changes:
    """Turns a run of statuses into events."""

    def __init__(self, before: Status | None = None) -> None:
        self._before = {each.name: each for each in before.components} if before else {}
        self._told: str | None = None  # the doubt that stands
        self._latest: Status | None = (
            None  # the first of those that show the present doubt, or none
        )

    def events(self, status: Status) -> list[Event]:
        found = [event for each in status.components for event in self._of(each, status)]
        self._before = {each.name: each for each in status.components}
        return found + self._of_doubt(status)

    def _of(self, now: ComponentStatus, status: Status) -> list[Event]:
        before = self._before.get(now.name)
        level, fault, trend = (before.level, before.fault, before.trend) if before else [None] * 3
        changes: dict[Literal["state", "trend"], str] = {}
        if now.level is not None and (now.level, now.fault) != (level, fault):
            changes["state"] = now.state if now.level else "no damage found"
        if now.trend and now.trend != (trend or "steady"):
            changes["trend"] = now.trend
        return [
            Event(
                ts_ms=status.ts_ms,
                kind=kind,
                what=what,
                component=now.name,
                fault=now.fault,
                level=now.level,
                since_ms=now.since_ms,
                begins_state=kind == "state" and now.since_ms == status.ts_ms,
                reason=status.reason if now.level else "",
            )
            for kind, what in changes.items()
        ]

    def _of_doubt(self, status: Status) -> list[Event]:
        """A doubt, and its end, count once they have lasted. Each has the time of its start."""
        if status.state in PAUSES:
            return []
        if self._latest is None or _doubt(self._latest) != _doubt(status):
            self._latest = status
        first = self._latest
        if _doubt(first) == self._told or abs(status.ts_ms - first.ts_ms) < LASTING_MS:
            return []
        was_confirmed = self._told == State.UNSURE.label and first.level and not _doubt(first)
        self._told = _doubt(first)
        if was_confirmed:  # the rise has an event of its own
            return []
        what = self._told or "doubt ended"
        return [Event(ts_ms=first.ts_ms, kind="doubt", what=what, reason=first.reason)]


def _doubt(status: Status) -> str | None:
    return status.state if status.state in DOUBTS else None
