"""`spallwatch demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from edge.errors import InputError
from trainer.demo import run_demo


def demo(
    seconds: Annotated[float, typer.Option(min=1, help="How long the bearing takes to fail.")] = 24,
    keep: Annotated[
        Path | None, typer.Option(help="A new folder for its recordings, model, report and config.")
    ] = None,
) -> None:
    """Simulate a motor, train on it, and watch one of its bearings fail over MQTT."""
    if keep is None:
        with TemporaryDirectory(prefix="spallwatch-demo-") as folder:
            run_demo(Path(folder), seconds)
        return
    if keep.exists():
        raise InputError(f"{keep}: already exists. Name a new folder.")
    keep.mkdir(parents=True)
    run_demo(keep, seconds)
