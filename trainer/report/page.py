"""One HTML file that needs nothing beside it."""

import base64
import io
import logging
import warnings
from collections.abc import Callable
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
import yaml
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix

from edge.files import write_atomically
from edge.report.wording import with_code
from trainer.config import TrainingSettings
from trainer.data.examples import Examples, condition_of
from trainer.evaluation.comparisons import compare
from trainer.evaluation.evaluation import Evaluation, MachineScores, Scores
from trainer.fitting import Fitted
from trainer.report import figures
from trainer.search.held_out import Designed

log = logging.getLogger(__name__)

DRAWN_WINDOWS = 600


def write_report(
    path: Path,
    trust: list[str],
    settings: TrainingSettings,
    model: Fitted,
    shown: Examples,
    evaluation: Evaluation | None,
    seed: int,
) -> dict[str, Scores]:
    """The charts are of `model` on `shown`. Returns the scores of the methods compared."""
    log.info("Writing the report")
    found = compare(evaluation, seed) if evaluation else {}
    scores, confusions = {}, {}
    if evaluation:
        truth = evaluation.truth
        for name, faults in found.items():
            scores[name] = Scores.of(truth.faults, faults)
            confusions[name] = confusion_matrix(truth.faults, faults, labels=truth.classes)

    everything = evaluation.truth if evaluation else shown
    windows = np.flatnonzero(shown.real)
    shown = shown[windows[:: -(-len(windows) // DRAWN_WINDOWS)]]
    outputs = model.outputs(shown)
    charts = {
        "search": _image(lambda: figures.search_progress(model)),
        "reconstructions": _image(lambda: figures.reconstructions(outputs)),
    }
    if len(shown) > 3:
        charts["codes"] = _image(lambda: figures.code_map(outputs, shown, seed))
    if model.networks.description.graders:
        charts["grades"] = _image(lambda: figures.grade_planes(model, outputs, shown))

    loaders = [jinja2.PackageLoader(package, ".") for package in ("trainer.report", "edge.report")]
    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters |= {"percent": _percent, "condition": condition_of, "with_code": with_code}
    page = pages.get_template("training.html").render(
        name=", ".join(np.unique(everything.machine_names)),
        trust=trust,
        by_machine=_by_machine(evaluation) if evaluation else [],
        designed=model.search if isinstance(model.search, Designed) else None,
        evaluation=evaluation,
        scores=scores,
        confusions=confusions,
        model=model,
        of_a_fold=evaluation is not None and model is evaluation.models[0],
        charts=charts,
        settings=yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False),
        seed=seed,
    )
    write_atomically(path, page.encode())
    return scores


def _by_machine(evaluation: Evaluation) -> list[tuple[str, MachineScores]]:
    rows = list(evaluation.machine_scores().items())
    return [*rows, ("All together", evaluation.scores)] if len(rows) > 1 else rows


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _image(draw: Callable[[], Figure]) -> str:
    """As SVG with its text left as text, so that the browser's fonts show any script."""
    content = io.BytesIO()
    with (
        matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw().savefig(content, format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"
