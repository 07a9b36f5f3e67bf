"""What the networks made of most of the recent windows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from edge.diagnosis.baseline import REFINING_DB, Reference
from edge.diagnosis.evidence import Evidence
from edge.diagnosis.measurement import Measurement
from edge.diagnosis.prediction import Prediction
from edge.machine.component import Component

CONFIDENT = 0.8


def detect(
    recent: Sequence[Measurement], reference: Reference | None, bearing: Component
) -> list[Evidence]:
    predictions = [each.prediction for each in recent if each.prediction]
    if not predictions:
        return []
    sure = Counter(
        each.fault
        for each in predictions
        if each.novelty <= 1 and (each.confidence or 0) >= CONFIDENT and each.fault != "none"
    )
    # It names damage that others find. Only one that was tested may warn alone.
    may_warn = predictions[-1].is_tested and _knows_machine(predictions[-1], reference)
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


def _knows_machine(prediction: Prediction, reference: Reference | None) -> bool:
    """To the networks, a machine that is louder or quieter by nature looks novel, or damaged."""
    if prediction.trained_total_db is None or not reference or not reference.is_own:
        return False
    apart_db = prediction.trained_total_db - reference.levels_db.get("total", 0)
    return bool((np.abs(apart_db) <= REFINING_DB).all())
