"""`spallwatch train`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from edge.batch import learn_baseline
from edge.machine import Machine
from edge.model.model_file import Model, save_model
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows
from edge.settings import load_settings
from trainer.commands.options import (
    MachineArgument,
    PresetOption,
    SeedOption,
    SettingsOption,
    require_writable,
)
from trainer.config import training_settings
from trainer.examples import HEALTHY, labelled_rows, load_examples
from trainer.extraction import with_speed
from trainer.splits import make_folds, strictest_split

log = logging.getLogger(__name__)


def train(
    machine_file: MachineArgument,
    manifests: Annotated[list[Path], typer.Argument(metavar="MANIFEST...")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    preset: PresetOption = "default",
    settings_file: SettingsOption = None,
    baseline_only: Annotated[
        bool, typer.Option("--baseline-only", help="Learn only the healthy baseline.")
    ] = False,
    seed: SeedOption = 0,
) -> None:
    """Make a model file from recordings, and beside it a report of how far to trust it."""
    machine = load_settings(machine_file, Machine)
    settings = training_settings(preset, settings_file)
    rows = [row for manifest in manifests for row in read_manifest(manifest)]
    require_writable(out, [machine_file, *manifests, *(row.path for row in rows)])
    rows = labelled_rows(rows, ", ".join(map(str, manifests)))
    examples = None if baseline_only else load_examples(rows, machine, settings)

    healthy = [row for row in rows if row.condition == HEALTHY]
    log.info("Learning the baseline from %d healthy recordings", len(healthy))
    recordings = (with_speed(row, read_windows(row, machine, keep_short=True)) for row in healthy)
    model = Model(machine, learn_baseline(machine, recordings, [row.label for row in healthy]))
    if examples is None:
        save_model(out, model)
        print(f"Wrote {out}: a baseline from {len(healthy)} healthy recordings.")
        return

    # TensorFlow takes seconds to load, so it waits until the input is known to be good.
    from trainer.evaluation import evaluate_folds
    from trainer.fitting import fit
    from trainer.report.page import write_report
    from trainer.report.trust import trust_in_words

    evaluation = None
    if len(examples.classes) > 1:
        split = strictest_split(examples)
        if split == "time":
            log.info("A class has only one known bearing, so validation is by time.")
        folds = make_folds(examples, split, seed)
        evaluation = evaluate_folds(split, folds, machine, settings, seed)
        model = replace(model, validation=evaluation.validation())
    log.info("Training the model on all recordings")
    fitted = fit(examples, machine, settings, seed)
    save_model(out, replace(model, networks=fitted.networks))
    report = out.with_name(f"{out.stem}.report.html")
    write_report(report, machine, settings, fitted, examples, evaluation, seed)
    print(*trust_in_words(evaluation), f"Wrote {out} and {report}.", sep="\n")
