"""A file for each kind of sign. To add one, write its function and list it here."""

from collections.abc import Sequence
from dataclasses import replace

from edge.diagnosis.baseline import Reference
from edge.diagnosis.detectors import (
    broadband,
    classifier,
    dullness,
    harmonic_families,
    impacts,
    shaft,
    standing_lines,
)
from edge.diagnosis.evidence import Detector, Evidence
from edge.diagnosis.measurement import Measurement
from edge.diagnosis.rules import weigh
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
    "shaft": [shaft.detect],
}
MARGIN_FACTORS = {"low": 1.25, "normal": 1.0, "high": 0.8}  # by `sensitivity`


def find_evidence(
    recent: Sequence[Measurement], reference: Reference | None, machine: Machine
) -> list[Evidence]:
    factor = MARGIN_FACTORS[machine.sensitivity]
    return weigh(
        [
            replace(each, score=each.score / factor)
            for component in machine.components
            for detect in DETECTORS[component.kind]
            for each in detect(recent, reference, component)
        ]
    )
