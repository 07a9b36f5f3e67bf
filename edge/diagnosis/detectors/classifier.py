"""What the networks made of most of the recent windows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from edge.diagnosis.baseline import Reference
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement
from edge.diagnosis.prediction import Prediction
from edge.machine.component import Component

CONFIDENT = 0.8
SAME_MACHINE_DB = 3


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    predictions = [each.prediction for each in recent if each.prediction]
    if not predictions:
        return []
    knows_machine = _knows_machine(predictions[-1], reference)
    if knows_machine and 2 * sum(each.novelty > 1 for each in predictions) > len(predictions):
        return [Evidence(bearing, "novelty", 0, 0, "")]
    sure = Counter(
        each.fault
        for each in predictions
        if each.novelty <= 1 and (each.confidence or 0) >= CONFIDENT and each.fault != "none"
    )
    kind = "classifier" if knows_machine else "foreign classifier"
    score = float(knows_machine and predictions[-1].is_tested)
    return [
        Evidence(bearing, kind, 0, score, f"the classifier finds {fault}", fault)
        for fault, count in sure.items()
        if 2 * count > len(predictions)
    ]


def _knows_machine(prediction: Prediction, reference: Reference | None) -> bool:
    """To the networks, a machine that is louder or quieter by nature looks novel, or damaged."""
    if prediction.trained_total_db is None or not reference or reference.away:
        return False
    apart_db = prediction.trained_total_db - reference.levels_db.get("total", 0)
    return bool((np.abs(apart_db) <= SAME_MACHINE_DB).all())
