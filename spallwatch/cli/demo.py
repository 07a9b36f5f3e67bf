"""`spallwatch demo`."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from edge.errors import InputError
from trainer.demo.fleet import run_fleet_demo
from trainer.demo.motor import run_demo


def demo(
    seconds: Annotated[
        float, typer.Option(metavar="N", min=1, help="How many seconds the bearing takes to fail.")
    ] = 24,
    keep: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Keep the recordings, model, report and config in this new folder."
        ),
    ] = None,
    fleet: Annotated[
        bool, typer.Option("--fleet", help="Serve the fleet page with a few motors, until Ctrl-C.")
    ] = False,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS:PORT", help="The address of the page, with --fleet.")
    ] = "127.0.0.1:8080",
) -> None:
    """Simulate a motor, train on it, and watch one of its bearings fail over MQTT."""
    run = partial(run_fleet_demo, listen=listen) if fleet else partial(run_demo, seconds=seconds)
    if keep is None:
        with TemporaryDirectory(prefix="spallwatch-demo-") as folder:
            run(Path(folder))
        return
    if keep.exists():
        raise InputError(f"{keep}: it already exists. Name a new folder.")
    keep.mkdir(parents=True)
    run(keep)
