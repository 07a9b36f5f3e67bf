"""The labels that `record` and `send fetch` give to recordings."""

import math

from edge.errors import InputError
from edge.recordings.manifest.cells import condition_name


def checked_labels(condition: str, severity: float | None, bearing: str) -> dict[str, object]:
    name = condition_name(condition)
    if severity is not None and not 0 <= severity < math.inf:
        raise InputError("--severity must be a number, 0 or more.")
    if severity and name == "healthy":
        raise InputError("a healthy bearing has no --severity. Leave it out, or name the damage.")
    return {"condition": name, "severity": severity, "bearing": bearing}
