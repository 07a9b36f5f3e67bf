"""Judging with no baseline at all: only absolute signs count, and nothing is healthy."""

from dataclasses import replace

from edge.diagnosis.assessment import ComponentState
from edge.diagnosis.detectors.findings import Evidence

DOUBT = (
    "with no baseline only plain damage shows, and health cannot be vouched for: "
    "give recordings of the sound machine as `--baseline`"
)


def without_accept(evidence: Evidence) -> Evidence:
    """`accept` is an agent's, so here a doubt is settled by a look or by a baseline."""
    if not (evidence.is_doubt and evidence.kind == "standing lines"):
        return evidence
    shown = evidence.text.rpartition("; ")[0]
    return replace(evidence, text=f"{shown}, which damage gives, but so do some sound machines")


def without_index(state: ComponentState) -> ComponentState:
    """The index is 100 at the baseline, so only damage has one."""
    return state if state.level else replace(state, index=None, severity=None)
