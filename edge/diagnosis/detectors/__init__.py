"""A file for each kind of sign. To add one, write its function and list it here."""

from edge.diagnosis.detectors import broadband, classifier, harmonic_families, impacts, shaft
from edge.diagnosis.evidence import Detector

DETECTORS: dict[str, list[Detector]] = {
    "bearing": [harmonic_families.detect, impacts.detect, broadband.detect, classifier.detect],
    "shaft": [shaft.detect],
}
