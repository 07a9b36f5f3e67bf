"""After `reset` or `accept`, the machine is checked against the last baseline of its health.

So neither answer can make the monitor learn damage that nobody has seen.
"""

from collections.abc import Sequence

from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.baseline.learning import LEARNING_SCORE
from edge.diagnosis.detectors import find_evidence
from edge.diagnosis.detectors.findings import size_db
from edge.diagnosis.detectors.levels import MARGIN_DB
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.verdict.memory import Memory, changes_in
from edge.features.frequencies import SPEED_ERROR
from edge.machine import Machine

SETTLE = "if the bearing is new and its sensor is fast, run `spallwatch accept`"


def check_reset(
    memory: Memory,
    new: Baseline,
    sound: Baseline | None,
    recent: Sequence[Measurement],
    machine: Machine,
) -> Baseline:
    """The baseline to go on with, once the new one is learned."""
    change, point = memory.before_reset, recent[-1].point
    if not change or not point:
        return new
    if not sound:
        new.doubt = f"no baseline from before the reset can tell that the damage has gone: {SETTLE}"
        return new
    signs = [
        each
        for each in changes_in(find_evidence(recent, sound.reference(point), machine))
        if each.component.kind == "bearing"
        if not (each.kind == "dullness" and sound.is_suspect)  # that one was learned loud
    ]
    orders = [each.order for each in signs if each.order and each.shows_damage]
    if any(abs(order / (change.line_order or order) - 1) <= SPEED_ERROR for order in orders):
        memory.before_reset, memory.note = None, "the lines from before the reset are still there"
        return sound
    if signs:
        shown = signs[0].text.partition(";")[0]
        new.doubt = f"against the baseline from before the reset, {shown}: {SETTLE}"
    else:
        memory.before_reset = None
    return new


def check_accepted(
    memory: Memory,
    accepted: Baseline,
    sound: Baseline,
    recent: Sequence[Measurement],
    machine: Machine,
) -> Baseline:
    """The sound one serves again if what was accepted has grown, or has passed."""
    change, point = memory.accepted, recent[-1].point
    if not change or not point:
        return accepted
    reference = sound.reference(point)
    evidence = find_evidence(recent, reference, machine)
    nearest = max((each.score for each in evidence if not each.is_absolute), default=0)
    if size_db(evidence) > change.size_db + MARGIN_DB and changes_in(evidence):
        memory.accepted, memory.note = None, f"it has grown since {memory.note}"
        return sound
    if (
        nearest < LEARNING_SCORE
        and reference.is_own
        and not (change.line_order or sound.is_suspect)
    ):
        memory.accepted, memory.note = None, ""
        return sound.model_copy(update={"origin": "accepted"})
    return accepted
