"""From a person's answer to a request that fits the stored state, or to the reason why not."""

from datetime import UTC, datetime

from edge.errors import InputError
from edge.storage.requests import Accept, Answer, Reset
from edge.storage.state import Record
from edge.terminal import printable


def accept_request(record: Record | None, answer: Answer) -> Accept:
    if not (record and record.memory.has_verdict):
        raise InputError(
            "there is no verdict to accept yet. Let the agent judge the running machine first."
        )
    when = f"on {datetime.now(UTC):%Y-%m-%d}"
    return Accept(note=f"{when} ({answer.note})" if answer.note else when, answer=answer)


def reset_request(
    record: Record | None, answer: Answer, bearing: str | None, component: str | None
) -> Reset:
    names = list(record.memory.every_alarm) if record else []
    if component is not None and component not in names:
        raise InputError(f"--component {component}: the agent has {', '.join(names) or 'none'}.")
    # Naming a bearing of the machine file must never clear another's alarm.
    component = component or (bearing if bearing in names else None)
    renewal = f"new bearing {printable(bearing)}" if bearing and bearing != component else ""
    said = {"component": component, "note": "; ".join(filter(None, (renewal, answer.note)))}
    return Reset(bearing=bearing, component=component, answer=answer.model_copy(update=said))
