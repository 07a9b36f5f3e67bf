"""`spallwatch evaluate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from edge.machine import Machine
from edge.recordings.manifest import read_manifest
from edge.settings import load_settings
from trainer.commands.options import (
    MachineArgument,
    PresetOption,
    SeedOption,
    SettingsOption,
    require_writable,
)
from trainer.config import training_settings
from trainer.examples import labelled_rows, load_examples
from trainer.splits import make_folds, strictest_split


def evaluate(
    machine_file: MachineArgument,
    manifest: Annotated[Path, typer.Argument(metavar="MANIFEST")],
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
    machine = load_settings(machine_file, Machine)
    settings = training_settings(preset, settings_file)
    rows = labelled_rows(read_manifest(manifest), str(manifest))
    require_writable(report, [machine_file, manifest, *(row.path for row in rows)])
    if len({row.condition for row in rows}) < 2:
        raise InputError(f"{manifest}: every row is healthy, so there is no classifier to score.")
    split = split and split.lower()
    if folds and split != "windows":
        raise InputError("--folds goes with --split windows. Other splits make their own folds.")
    examples = load_examples(rows, machine, settings)
    split = split or strictest_split(examples)
    parts = make_folds(examples, split, seed, folds or 0)

    # TensorFlow takes seconds to load, so it waits until the input is known to be good.
    from trainer.evaluation import evaluate_folds
    from trainer.report.page import write_report
    from trainer.report.trust import trust_in_words
    from trainer.verdicts import count_verdicts

    evaluation = evaluate_folds(split, parts, machine, settings, seed)
    others = write_report(
        report, machine, settings, evaluation.models[0], parts[0].test, evaluation, seed
    )
    verdicts = count_verdicts(evaluation, machine)
    if not as_json:
        print(*trust_in_words(evaluation), verdicts.in_words(), f"Wrote {report}.", sep="\n")
        return
    result = {
        "split": split,
        "windows": len(evaluation.truth),
        **asdict(evaluation.scores),
        "type_and_grade_accuracy": evaluation.type_and_grade_accuracy,
        "missed_damage": evaluation.missed_damage,
        "false_alarms": evaluation.false_alarms,
        "float_accuracy": evaluation.float_answers.right_type(evaluation.truth).mean(),
        "reconstruction_mse": evaluation.reconstruction_mse(),
        "comparisons": {name: asdict(scores) for name, scores in others.items()},
        "folds": [
            {"held_out": fold.name, "windows": len(fold.test), **asdict(scores)}
            for fold, scores in zip(parts, evaluation.fold_scores(), strict=True)
        ],
        "verdicts": asdict(verdicts),
        "leaks": evaluation.leaks(),
    }
    print(json.dumps(result, allow_nan=False))
