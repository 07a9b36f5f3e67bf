"""`spallwatch check`: test each link from the config to the broker."""

import math
from pathlib import Path
from typing import Annotated

import typer

from edge.commissioning.checks import run_checks
from edge.errors import InputError, SpallwatchError


def check(
    config_file: Annotated[Path, typer.Argument(metavar="CONFIG")],
    tone: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="Judge the sampling by a sine of this frequency."),
    ] = None,
    windows: Annotated[int, typer.Option(min=1, max=120, help="How many to measure.")] = 5,
) -> None:
    """Test each link from the config to the broker. It works while the service runs."""
    if tone is not None and not 0 < tone < math.inf:
        raise InputError("--tone must be a frequency above 0, in Hz.")
    failed = []
    for result in run_checks(config_file, windows, tone):
        text = result.detail
        mark = "FAIL" if not result.passed else "warn" if result.warns else "ok"
        if mark != "ok" and result.fix:
            text = f"{text.rstrip('.')}. {result.fix}"
        if not result.passed:
            failed.append(result.step)
        print(f"{mark:4}  {result.step:15}  {' '.join(text.splitlines())}", flush=True)
    if failed:
        raise SpallwatchError(f"check failed: {', '.join(dict.fromkeys(failed))}.")
