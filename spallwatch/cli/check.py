"""`spallwatch check`: test the config, the sensors and the connection to the broker."""

import math
from typing import Annotated

import typer

from edge.commissioning.checks import run_checks
from edge.errors import InputError, SpallwatchError
from spallwatch.cli.options import ConfigFile


def check(
    config_file: ConfigFile,
    tone: Annotated[
        float | None,
        typer.Option(
            metavar="HZ", help="Test the sampling with a sine wave of this frequency on the input."
        ),
    ] = None,
    windows: Annotated[
        int, typer.Option(metavar="N", min=1, max=120, help="How many windows to measure.")
    ] = 5,
) -> None:
    """Test the config, the sensors and the connection to the broker. The agent may be running."""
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
