"""A subscriber's view of one agent: whether it is there, and how urgently it needs someone."""

from dataclasses import dataclass, field
from typing import Any

from edge.diagnosis.states import State
from edge.messages.fields import HELD_CODES, Message
from edge.messages.wording import raised_label
from edge.mqtt.config import LONGEST_INTERVAL_S
from edge.publish.session import CANNOT_START

SILENT_AFTER_S = 5.0
URGENCIES = ("alarm", "warning", "unknown", "ok")
_AT_EASE = tuple(each.label for each in (State.HEALTHY, State.STOPPED, State.TRANSIENT))
_TRENDS = ("worsening_fast", "worsening")


def keeping_held_codes(health: Message, before: Message) -> Message:
    """An agent that cannot start may not know of its standing alarm."""
    if not str(health.get("reason")).startswith(CANNOT_START):
        return health
    return health | {key: before.get(key) for key in HELD_CODES if health.get(key) is None}


@dataclass
class WatchedAgent:
    heard_at: float
    values: dict[str, Any] = field(default_factory=dict)
    interval_s: float = 0.0  # as heard
    stated_interval_s: float = 0.0
    offline: bool = False
    needs_birth: bool = True  # Sparkplug data holds only changes, so one that is missed lasts

    def note(self, values: dict[str, Any], now: float) -> None:
        if "seq" in values:
            self.interval_s = min(now - self.heard_at, 2 * max(self.interval_s, SILENT_AFTER_S))
            self.heard_at, self.offline = now, False
        self.values |= keeping_held_codes(values, self.values)

    def note_info(self, info: object) -> None:
        stated_s = info.get("interval_s") if isinstance(info, dict) else None
        if isinstance(stated_s, int | float) and 0 < stated_s <= LONGEST_INTERVAL_S:
            self.stated_interval_s = stated_s

    def urgency(self, now: float) -> str:
        """A held warning or alarm counts, whether the agent is there or not."""
        known = self.values
        held = [raised_label(known.get(f"{part}_state_code")) for part in ("bearing", "machine")]
        if raised := next((each for each in URGENCIES[:2] if each in held), None):
            return raised
        is_watching = known.get("state") in _AT_EASE and not known.get("device_status")
        return "ok" if is_watching and not self.absence(now) else "unknown"

    def is_green(self, now: float) -> bool:
        # An earlier release's agent has no verdict on the machine, and sends no such key.
        is_sound = self.values.get("machine_state_code", 0) == 0
        return is_sound and self.values.get("state") == "healthy" and self.urgency(now) == "ok"

    def rank(self, now: float) -> tuple[int, int, bool]:
        trend = self.values.get("trend")
        return (
            URGENCIES.index(self.urgency(now)),
            _TRENDS.index(trend) if trend in _TRENDS else len(_TRENDS),
            not self.absence(now),
        )

    def absence(self, now: float) -> str | None:
        """Why its last values cannot be shown as the present."""
        if self.offline:
            return "offline"
        if now - self.heard_at > max(
            SILENT_AFTER_S, 3 * self.interval_s, 3 * self.stated_interval_s
        ):
            return f"silent {now - self.heard_at:.0f} s"
        return None if "state" in self.values else "waiting"
