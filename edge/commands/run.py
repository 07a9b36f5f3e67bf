"""`spallwatch run`: monitor a machine and publish its health."""

from pathlib import Path
from typing import Annotated

import typer

from edge.service.os_signals import Signals


def run(config_file: Annotated[Path, typer.Argument(metavar="CONFIG")]) -> None:
    """Monitor a machine and publish its health. SIGHUP reloads the model file."""
    signals = Signals()

    # These take a while to load on a Pi, and a signal may come meanwhile.
    from edge.config import AgentConfig
    from edge.service.agent import run_agent
    from edge.settings import load_settings

    run_agent(load_settings(config_file, AgentConfig), signals)
