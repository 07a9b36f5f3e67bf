"""`spallwatch evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from spallwatch.cli.training_options import (
    InputsArgument,
    PresetOption,
    SeedOption,
    SettingsOption,
    require_writable,
)
from trainer.config import training_settings
from trainer.data.inputs import read_inputs
from trainer.data.splits import make_folds, strictest_split


def evaluate(
    paths: InputsArgument,
    split: Annotated[
        str | None,
        typer.Option(help="windows, time or a manifest column. Default: the strictest possible."),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(min=2, help="With --split windows: test this many parts in turn."),
    ] = None,
    preset: PresetOption = "default",
    settings_file: SettingsOption = None,
    seed: SeedOption = 0,
    report: Annotated[Path, typer.Option(help="The report to write.")] = Path(
        "evaluation.report.html"
    ),
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Train on one side of a split and score the int8 model on the other."""
    settings = training_settings(preset, settings_file)
    inputs = read_inputs(paths)
    require_writable(report, inputs.paths)
    if len({row.condition for row in inputs.rows}) < 2:
        raise InputError(f"{paths[-1]}: every row is healthy, so there is no classifier to score.")
    split = split and split.lower()
    if folds and split != "windows":
        raise InputError("--folds goes with --split windows. Other splits make their own folds.")
    examples = inputs.examples(settings)
    split = split or strictest_split(examples)
    parts = make_folds(examples, split, seed, folds or 0)

    # TensorFlow takes seconds to load, so it waits until the input is known to be good.
    from trainer.evaluation.evaluation import evaluate_folds
    from trainer.evaluation.verdicts import count_verdicts
    from trainer.report.page import trust_in_words, write_report

    evaluation = evaluate_folds(split, parts, settings, seed)
    trust = trust_in_words(evaluation)
    others = write_report(
        report, trust, settings, evaluation.models[0], parts[0].test, evaluation, seed
    )
    verdicts = count_verdicts(evaluation)
    if not as_json:
        print(*trust, verdicts.in_words(), f"Wrote {report}.", sep="\n")
        return
    result = {
        "split": split,
        "windows": evaluation.windows,
        **asdict(evaluation.scores),
        "scored": evaluation.unit,  # in place of their number
        "type_and_grade_accuracy": evaluation.type_and_grade_accuracy,
        "float_accuracy": evaluation.float_answers.right_type(evaluation.truth).mean(),
        "reconstruction_mse": evaluation.reconstruction_mse(),
        "comparisons": {name: asdict(scores) for name, scores in others.items()},
        "folds": [
            {"held_out": fold.name, "windows": fold.test.window_count, **asdict(scores)}
            for fold, scores in zip(parts, evaluation.fold_scores(), strict=True)
        ],
        "machines": {name: asdict(each) for name, each in evaluation.machine_scores().items()},
        "grades": {unit: asdict(each) for unit, each in evaluation.grade_scores().items()},
        "trusted_faults": evaluation.validation().trusted_faults,
        "verdicts": asdict(verdicts),
        "leaks": evaluation.leaks(),
    }
    print(json.dumps(result, allow_nan=False))
