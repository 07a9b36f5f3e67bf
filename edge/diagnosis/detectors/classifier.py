"""What the networks made of the recent windows."""

from collections import Counter
from collections.abc import Sequence

from edge.diagnosis.baseline.reference import REFINING_DB, Reference
from edge.diagnosis.detectors.findings import FLEET, Evidence
from edge.diagnosis.detectors.line_sources import RACES
from edge.diagnosis.measure.measurement import Measurement
from edge.diagnosis.measure.prediction import Prediction, mean_of
from edge.machine.component import Component

CONFIDENT = 0.8  # odds of four to one
LEAST_TURNS = 10  # in a window; with fewer, a race's lines blur, and its blows pass for a ball's


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    predictions = [each.prediction for each in recent if each.prediction]
    if not predictions:
        return []
    if predictions[-1].bearings:
        return _from_fleet(predictions, recent[-1], bearing)
    sure = Counter(
        each.fault
        for each in predictions
        if each.novelty <= 1 and (each.confidence or 0) >= CONFIDENT and each.fault != "none"
    )
    # It names damage that others find. Only one that was tested may warn alone.
    may_warn = predictions[-1].is_tested and _knows_machine(predictions[-1], recent[-1], reference)
    return [
        Evidence(
            bearing,
            "classifier",
            0,
            may_warn * 2 * count / len(predictions),
            f"the classifier finds {fault}",
            fault,
        )
        for fault, count in sure.items()
        if 2 * count > len(predictions)
    ]


def offered_name(prediction: Prediction) -> str | None:
    """What a fleet model is sure of. A damaged race gives lines, so only lines may name one."""
    is_sure = (prediction.confidence or 0) >= CONFIDENT
    return prediction.fault if is_sure and prediction.fault not in ("none", *RACES) else None


def yielding_to_lines(evidence: Sequence[Evidence], held_fault: str) -> list[Evidence]:
    """A fleet model names a part only while nothing else does, or has done."""
    named = {each.fault for each in evidence if each.kind != FLEET and not each.is_doubt}
    named = (named | {held_fault}) - {None, "none", "unknown"}
    return [each for each in evidence if each.kind != FLEET or named <= {each.fault}]


def _from_fleet(
    predictions: Sequence[Prediction], latest: Measurement, bearing: Component
) -> list[Evidence]:
    """Its score is 0: on a machine that it may never have seen, it raises nothing."""
    own = [each.bearings[bearing.name] for each in predictions if bearing.name in each.bearings]
    if not own or latest.shaft_hz * bearing.ratio * latest.duration_s < LEAST_TURNS:
        return []
    fault = offered_name(mean_of(own))
    if fault not in predictions[-1].trusted_faults:
        return []
    return [Evidence(bearing, FLEET, 0, 0, f"the fleet model finds {fault}", fault)]


def _knows_machine(prediction: Prediction, latest: Measurement, usual: Reference | None) -> bool:
    """To the networks, a machine that is louder or quieter by nature looks novel, or damaged."""
    trained_db = prediction.trained_total_db
    if not (trained_db and usual and usual.is_own and "total" in usual.levels_db):
        return False
    own = zip(latest.signals_of("vibration"), usual.levels_db["total"][:, 0], strict=True)
    return all(abs(trained_db[each.spec.name] - level_db) <= REFINING_DB for each, level_db in own)
