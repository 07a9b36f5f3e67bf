from pathlib import Path
from typing import Annotated

import typer

from edge.errors import InputError
from trainer.simulator import Technology
from trainer.simulator.campaign import write_campaign
from trainer.simulator.fleet import write_fleet


def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.", file_okay=False)],
    machines: Annotated[
        int | None,
        typer.Option(min=1, max=100_000, help="Draw so many machines, in place of the test rig."),
    ] = None,
    technology: Annotated[
        Technology | None,
        typer.Option(help="What the rig's bearings are made of.", show_default="metallic"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Each gives other bearings or machines.")] = 0,
    seconds: Annotated[int, typer.Option(min=1, max=600, help="Length of each recording.")] = 10,
    bearings: Annotated[
        int | None,
        typer.Option(
            min=1, help="The rig's with each defect; twice as many are healthy.", show_default="3"
        ),
    ] = None,
) -> None:
    """Write machine files, all.csv and recordings of a simulated test rig, or of many machines."""
    if machines and (technology or bearings):
        raise InputError(
            "--machines draws its own bearings. Leave out --technology and --bearings."
        )
    if machines:
        count = write_fleet(folder, machines, seconds=seconds, seed=seed)
    else:
        technology, bearings = technology or Technology.METALLIC, bearings or 3
        count = write_campaign(folder, technology, bearings=bearings, seconds=seconds, seed=seed)
    print(f"Wrote {count} simulated recordings of {seconds} s, listed in {folder / 'all.csv'}.")
    print("Scores on simulated data say nothing about a real machine.")
