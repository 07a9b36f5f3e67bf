"""The words that tables and logs make of a health message."""

from edge.diagnosis.states import FAULT_CODES, MACHINE_FAULT_CODES, State
from edge.messages.fields import Message
from edge.window import DeviceStatus

STATUS_WORDS: dict[object, str] = {
    each.value: each.name.lower().replace("_", " ") for each in DeviceStatus
}
BEARING_FAULTS: dict[object, str] = {code: name for name, code in FAULT_CODES.items()}
MACHINE_FAULTS: dict[object, str] = {code: name for name, code in MACHINE_FAULT_CODES.items()}
_RAISED: dict[object, str] = {state.code: state for state in (State.WARNING, State.ALARM)}


def fault_text(fault: object, bearing: object) -> str | None:
    """Such as "outer_race in drive_end"."""
    if fault is None:
        return None
    return f"{fault} in {bearing}" if bearing else str(fault)


def acknowledged_text(message: Message) -> str:
    """Of a health or component message. Empty unless it is acknowledged."""
    if not message.get("acknowledged"):
        return ""
    note = message.get("acknowledged_note")
    return f"Acknowledged by {message.get('acknowledged_by')}" + (f": {note}" if note else "")


def raised_label(state_code: object) -> str | None:
    """None unless it is a warning or an alarm."""
    return _RAISED.get(state_code)


def machine_text(state_code: object, fault: object) -> str | None:
    """Such as "alarm (imbalance)", or "sound". None until the machine has been judged."""
    if label := raised_label(state_code):
        return f"{label} ({fault})" if fault else label
    return "sound" if state_code == State.HEALTHY.code else None
