"""A component's message, and when it is worth sending."""

from edge.messages.component_health import ComponentHealth
from edge.messages.fields import Message, MessageField, typed

LEVELS_INTERVAL_S = 60

VERDICT_FIELDS = (
    MessageField("name", str, "As in the machine file"),
    MessageField("kind", str, "`bearing` or `shaft`"),
    MessageField("state", str, "Its own verdict, debounced, or why it is not judged"),
    MessageField("state_code", int, "The code of `state`"),
    MessageField("held_state_code", int, "Its last judged state, 0 to 2", nullable=True),
    MessageField("fault", str, "Its last judged fault", nullable=True),
    MessageField("fault_code", int, "For a shaft, as `machine_fault_code`", nullable=True),
    MessageField("since_ts", int, "When the held state began", "ms", nullable=True),
    MessageField("trend", str, "Its own, as in the health message", nullable=True),
    MessageField("severity_level", int, "0 to 5; null when not judged", nullable=True),
)
READING_FIELDS = (
    MessageField("line_order", float, "The order of the lines behind its fault", nullable=True),
    MessageField("health_index", float, "100 to 0; null when not judged", nullable=True),
)
LEVEL_FIELDS = (
    MessageField("signal", str, "The signal's name"),
    MessageField("unit", str, "The unit of `rms`"),
    MessageField("rms", float, "Its RMS", nullable=True),
    MessageField("kurtosis", float, "3 for smooth noise", nullable=True),
    MessageField("velocity_mm_s", float, "RMS velocity as in ISO 20816", "mm/s", nullable=True),
    MessageField("iso_zone", str, "ISO 20816 zone, A to D", nullable=True),
    MessageField("rise_db", float, "Broadband vibration over the baseline", "dB", nullable=True),
)
_URGENT_KEYS = ("clock_synced", *(field.name for field in VERDICT_FIELDS))


def component_message(component: ComponentHealth, health: Message) -> Message:
    """`health` is the same window's message."""
    return {
        **{key: health[key] for key in ("ts", "clock_synced")},
        **typed(vars(component), (*VERDICT_FIELDS, *READING_FIELDS)),
        "levels": [typed(vars(each), LEVEL_FIELDS) for each in component.levels],
    }


def is_due(message: Message, sent: Message | None, is_last: bool) -> bool:
    """A new verdict goes at once. Levels wait for their interval, or for the agent's stop."""
    if sent is None or any(message[key] != sent[key] for key in _URGENT_KEYS):
        return True
    apart_s = abs(message["ts"] - sent["ts"]) / 1000  # a clock may be set either way
    return message != sent if is_last else bool(apart_s >= LEVELS_INTERVAL_S)
