"""`spallwatch simulate`: recordings of simulated machines."""

from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from trainer.simulator import Technology
from trainer.simulator.campaign import write_campaign
from trainer.simulator.fleet import write_fleet


def simulate(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder to write to.", file_okay=False)
    ],
    machines: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=100_000,
            help="Simulate this many random machines, in place of the test rig.",
        ),
    ] = None,
    technology: Annotated[
        Technology | None,
        typer.Option(help="What the rig's bearings are made of.", show_default="metallic"),
    ] = None,
    seed: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="Each seed gives different bearings or machines."),
    ] = 0,
    seconds: Annotated[
        int, typer.Option(metavar="N", min=1, max=600, help="The length of each recording.")
    ] = 10,
    bearings: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="How many of the rig's bearings have each defect. Twice as many are healthy.",
            show_default="3",
        ),
    ] = None,
) -> None:
    """Simulate a test rig or many machines. Write the recordings, machine files and a manifest."""
    if machines and (technology or bearings):
        raise InputError(
            "--machines chooses its own bearings. Leave out --technology and --bearings."
        )
    if machines:
        count = write_fleet(folder, machines, seconds=seconds, seed=seed)
    else:
        technology, bearings = technology or Technology.METALLIC, bearings or 3
        count = write_campaign(folder, technology, bearings=bearings, seconds=seconds, seed=seed)
    print(f"Wrote {count} simulated recordings of {seconds} s, listed in {folder / 'all.csv'}.")
    print("Scores on simulated data say nothing about a real machine.")
