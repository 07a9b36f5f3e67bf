from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trainer.data import cwru


class DataSet(StrEnum):
    CWRU = "cwru"


def dataset(
    name: Annotated[DataSet, typer.Argument(metavar="NAME", help="The data set: cwru.")],
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of original files.", file_okay=False)
    ],
    download: Annotated[
        bool, typer.Option("--download", help="First fetch the files that DIR lacks.")
    ] = False,
    base_url: Annotated[
        str, typer.Option(metavar="URL", help="Where --download finds the files.")
    ] = cwru.BASE_URL,
) -> None:
    """Write machine files and manifests for a public data set."""
    if download:
        cwru.download(folder, base_url)
    for path in cwru.write_manifests(folder):
        print(path)
    print(f"Recordings and labels: {cwru.CREDIT}.")
