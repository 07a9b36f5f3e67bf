"""A file for each kind of sign. To add one, write its function and list it here."""

from collections.abc import Sequence

from edge.diagnosis.baseline.reference import Reference
from edge.diagnosis.detectors import (
    broadband,
    classifier,
    current_unbalance,
    dullness,
    harmonic_families,
    impacts,
    rotor_bars,
    shaft,
    standing_lines,
)
from edge.diagnosis.detectors.findings import Detector, Evidence
from edge.diagnosis.detectors.view import seen_by
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.verdict.attribution import attribute
from edge.diagnosis.verdict.rules import weigh
from edge.machine import Machine

# By kind of component. Where two name a part or raise a doubt, the earlier is heard first.
DETECTORS: dict[str, list[Detector]] = {
    "bearing": [
        dullness.detect,
        harmonic_families.detect,
        standing_lines.detect,
        impacts.detect,
        broadband.detect,
        classifier.detect,
    ],
    "shaft": [current_unbalance.detect, rotor_bars.detect, shaft.detect],
}


def find_evidence(
    recent: Sequence[Measurement], reference: Reference | None, machine: Machine
) -> list[Evidence]:
    found = []
    for component in machine.components:
        own_recent, own_reference = seen_by(component, recent, reference)
        for detect in DETECTORS[component.kind]:
            found += detect(own_recent, own_reference, component)
    return attribute(weigh(found))
