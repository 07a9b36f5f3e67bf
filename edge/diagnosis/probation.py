"""After `reset` or `accept`, the machine is checked against its last healthy baseline.

So neither answer can make the monitor learn damage that nobody has seen.
"""

from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.baseline.learning import LEARNING_SCORE
from edge.diagnosis.baseline.reference import MARGIN_DB, Trust
from edge.diagnosis.detectors.findings import (
    Cause,
    Doubt,
    Finding,
    changes_in,
    seen_in,
    signs_in,
    size_db,
)
from edge.diagnosis.verdict.memory import LastAnswer, Memory
from edge.diagnosis.verdict.rules import weigh
from edge.diagnosis.wording.reasons import probation_text
from edge.features.frequencies import SPEED_ERROR


def check_reset(
    memory: Memory, new: Baseline, healthy: Baseline | None, found: list[Finding]
) -> Baseline:
    """The baseline to go on with, once the new one is learned. `found` is against the old one."""
    if not (change := memory.before_reset):
        return new
    own = [each for each in weigh(found, {}) if each.component.kind == "bearing"]
    if healthy and healthy.holds_damage:  # it was learned loud, so a quieter sensor is no change
        own = [e for e in own if not (isinstance(e, Doubt) and e.cause is Cause.MOUNTING)]
    orders = [each.order for each in changes_in(signs_in(own)) if each.order]
    if healthy and any(abs(o / (change.line_order or o) - 1) <= SPEED_ERROR for o in orders):
        memory.before_reset, memory.last_answer = None, LastAnswer(outcome="reset_undone")
        return healthy
    if (changes := changes_in(own)) or not healthy:
        new.trust, new.remark = new.trust.once_doubted(), probation_text(next(iter(changes), None))
    else:
        memory.before_reset = None
    return new


def check_accepted(
    memory: Memory, accepted: Baseline, healthy: Baseline, found: list[Finding], *, is_own: bool
) -> Baseline:
    """The healthy one serves again if what was accepted has grown, or has passed.

    `is_own` says that it was learned at the present speed and load.
    """
    if not (change := memory.accepted):
        return accepted
    seen = seen_in(found)
    if size_db(seen) > change.size_db + MARGIN_DB and changes_in(weigh(found, {})):
        memory.accepted = None
        if memory.last_answer:
            memory.last_answer.outcome = "grown"
        return healthy
    is_near = any(each.score >= LEARNING_SCORE for each in seen if not each.is_absolute)
    if is_own and not (is_near or change.line_order or healthy.holds_damage):
        memory.accepted = memory.last_answer = None
        return healthy.model_copy(update={"trust": Trust.ACCEPTED})
    return accepted
