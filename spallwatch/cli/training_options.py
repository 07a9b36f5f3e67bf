"""Arguments that `train` and `evaluate` share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from trainer.config import Preset

InputsArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="[MACHINE] MANIFEST...",
        help="A machine file serves the manifests after it. A `machine` column names one for "
        "each row. Several machines give a fleet model.",
    ),
]
PresetOption = Annotated[Preset, typer.Option(help="`paper` follows the two papers exactly.")]
SettingsOption = Annotated[
    Path | None, typer.Option("--settings", help="A YAML file of changes to the preset.")
]
SeedOption = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")
]


def require_writable(path: Path, inputs: Iterable[Path]) -> None:
    """Checked first, so that no training is lost to a mistyped path."""
    if path.resolve() in {other.resolve() for other in inputs}:
        raise InputError(f"{path}: writing here would overwrite an input. Choose another name.")
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: cannot be written. Name a file in a folder that exists.")
