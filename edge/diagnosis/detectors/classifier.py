"""What the networks made of the recent windows."""

from collections import Counter
from collections.abc import Sequence

from edge.diagnosis.baseline.reference import REFINING_DB
from edge.diagnosis.detectors.findings import Finding, Kind
from edge.diagnosis.detectors.line_sources import RACES
from edge.diagnosis.detectors.view import View
from edge.diagnosis.measure.prediction import Prediction, mean_of

CONFIDENT = 0.8  # odds of four to one
LEAST_TURNS = 10  # in a window; with fewer, a race's lines blur, and its blows pass for a ball's


def classifier(view: View) -> list[Finding]:
    predictions = [each.prediction for each in view.recent if each.prediction]
    if not predictions:
        return []
    if predictions[-1].bearings:
        return _from_fleet(view, predictions)
    sure = Counter(
        each.fault
        for each in predictions
        if each.novelty <= 1 and (each.confidence or 0) >= CONFIDENT and each.fault != "none"
    )
    # It names damage that others find. Only one that was tested may warn alone.
    may_warn = predictions[-1].is_tested and _knows_machine(view, predictions[-1])
    return [
        view.sign(Kind.CLASSIFIER, 0, 2 * count / len(predictions) if may_warn else 0, fault=fault)
        for fault, count in sure.items()
        if 2 * count > len(predictions)
    ]


def offered_name(prediction: Prediction) -> str | None:
    """What a fleet model is sure of. A damaged race gives lines, so only lines may name one."""
    is_sure = (prediction.confidence or 0) >= CONFIDENT
    return prediction.fault if is_sure and prediction.fault not in ("none", *RACES) else None


def _from_fleet(view: View, predictions: Sequence[Prediction]) -> list[Finding]:
    """Its score is 0: on a machine that it may never have seen, it raises nothing."""
    bearing, latest = view.component, view.latest
    own = [each.bearings[bearing.name] for each in predictions if bearing.name in each.bearings]
    if not own or latest.shaft_hz * bearing.ratio * latest.duration_s < LEAST_TURNS:
        return []
    fault = offered_name(mean_of(own))
    is_trusted = fault in predictions[-1].trusted_faults
    return [view.sign(Kind.FLEET_MODEL, 0, 0, fault=fault, is_hint=True)] if is_trusted else []


def _knows_machine(view: View, prediction: Prediction) -> bool:
    """To the networks, a machine that is louder or quieter by nature looks novel, or damaged."""
    trained_db = prediction.trained_total_db
    if not (trained_db and view.knows("total") and view.usual.is_own):
        return False
    usual_db = view.usual.levels_db["total"][:, 0]
    return all(
        abs(trained_db[n] - usual_db[row]) <= REFINING_DB for n, row in view.vibrations.items()
    )
