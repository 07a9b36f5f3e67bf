"""`spallwatch train`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from edge.model.model_file import Model, save_model
from spallwatch.cli.training_options import (
    InputsArgument,
    PresetOption,
    SeedOption,
    SettingsOption,
    require_writable,
)
from trainer.config import training_settings
from trainer.data.examples import HEALTHY
from trainer.data.inputs import read_inputs
from trainer.data.splits import make_folds, strictest_split, untested_reason

log = logging.getLogger(__name__)


def train(
    paths: InputsArgument,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    preset: PresetOption = "default",
    settings_file: SettingsOption = None,
    baseline_only: Annotated[
        bool, typer.Option("--baseline-only", help="Learn only the healthy baseline.")
    ] = False,
    seed: SeedOption = 0,
) -> None:
    """Make a model file from recordings, and beside it a report of how far to trust it."""
    settings = training_settings(preset, settings_file)
    inputs = read_inputs(paths)
    require_writable(out, inputs.paths)
    if baseline_only:
        save_model(out, inputs.baseline_model())
        healthy = sum(row.condition == HEALTHY for row in inputs.rows)
        print(f"Wrote {out}: a baseline from {healthy} healthy recordings.")
        return
    examples = inputs.examples(settings)
    _, machine, baseline, _ = examples.tasks[0]
    model = Model(machine, baseline) if examples.space.is_portable else inputs.baseline_model()
    split, untested = strictest_split(examples), untested_reason(examples)
    folds = [] if untested else make_folds(examples, split, seed)

    # TensorFlow takes seconds to load, so it waits until the input is known to be good.
    from trainer.evaluation.evaluation import evaluate_folds
    from trainer.fitting import fit
    from trainer.report.page import trust_in_words, write_report

    evaluation = None
    if folds:
        if split == "time":
            log.info("A class has only one known bearing, so validation is by time.")
        evaluation = evaluate_folds(split, folds, settings, seed)
        model = replace(model, validation=evaluation.validation())
    log.info("Training the model on all recordings")
    fitted = fit(examples, settings, seed)
    save_model(out, replace(model, networks=fitted.networks))
    report = out.with_name(f"{out.stem}.report.html")
    trust = trust_in_words(evaluation) if evaluation else untested
    write_report(report, trust, settings, fitted, examples, evaluation, seed)
    print(*trust, f"Wrote {out} and {report}.", sep="\n")
