"""`spallwatch train` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from spallwatch import training
from spallwatch.cli.options import AsJson
from trainer.config import Preset

INPUTS = typer.Argument(
    metavar="[MACHINE] MANIFEST...",
    help="A machine file applies to the manifests that follow it. Or a manifest's `machine` "
    "column can name one for each row. Recordings of several machines give a fleet model.",
)
PresetOption = Annotated[
    Preset, typer.Option(help="The training settings. `paper` follows the two papers exactly.")
]
SettingsOption = Annotated[
    Path | None,
    typer.Option("--settings", metavar="FILE", help="A YAML file with changes to the preset."),
]
SeedOption = Annotated[
    int,
    typer.Option(
        metavar="N",
        min=0,
        max=2**32 - 1,
        help="The random seed. The same seed gives the same model.",
    ),
]


def train(
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    paths: Annotated[list[Path] | None, INPUTS] = None,
    preset: PresetOption = "default",
    settings_file: SettingsOption = None,
    baseline_only: Annotated[
        bool,
        typer.Option("--baseline-only", help="Learn only the baseline, and train no networks."),
    ] = False,
    seed: SeedOption = 0,
    simulated: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=20_000,
            help="How many simulated machines to add to a fleet model. The default is 900.",
        ),
    ] = None,
) -> None:
    """Train a model on recordings, and write a report that says how far you can trust it."""
    lines = training.train(paths or [], out, preset, settings_file, baseline_only, seed, simulated)
    print(*lines, sep="\n")


def evaluate(
    paths: Annotated[list[Path], INPUTS],
    split: Annotated[
        str | None,
        typer.Option(
            metavar="HOW",
            help="How to choose the test recordings: by `windows`, by `time`, or by a column of "
            "the manifest. The default is the strictest split that the recordings allow.",
        ),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=2,
            help="With --split windows, test this many parts, one after another.",
        ),
    ] = None,
    preset: PresetOption = "default",
    settings_file: SettingsOption = None,
    seed: SeedOption = 0,
    report: Annotated[Path, typer.Option(metavar="FILE.html", help="The report to write.")] = Path(
        "evaluation.report.html"
    ),
    as_json: AsJson = False,
) -> None:
    """Train on a part of the recordings, and test the finished model on the rest."""
    lines, result = training.evaluate(paths, split, folds, preset, settings_file, seed, report)
    print(json.dumps(result, allow_nan=False) if as_json else "\n".join(lines))
