from pathlib import Path
from typing import Annotated

import typer

from trainer.simulator import Technology
from trainer.simulator.campaign import write_campaign


def simulate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.", file_okay=False)],
    technology: Annotated[
        Technology, typer.Option(help="What the bearings are made of.")
    ] = Technology.METALLIC,
    seed: Annotated[int, typer.Option(min=0, help="Each seed gives other bearings.")] = 0,
    seconds: Annotated[int, typer.Option(min=1, max=600, help="Length of each recording.")] = 10,
    bearings: Annotated[
        int, typer.Option(min=1, help="Bearings with each defect; twice as many are healthy.")
    ] = 3,
) -> None:
    """Write machine.yaml, all.csv and recordings of a simulated test rig."""
    count = write_campaign(folder, technology, bearings=bearings, seconds=seconds, seed=seed)
    print(f"Wrote {count} simulated recordings of {seconds} s, listed in {folder / 'all.csv'}.")
    print("Scores on simulated data say nothing about a real machine.")
