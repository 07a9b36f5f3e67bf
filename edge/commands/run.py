"""`spallwatch run`: monitor a machine and publish its health."""

from pathlib import Path
from typing import Annotated

import typer

from edge.agent import run_agent
from edge.config import AgentConfig
from edge.settings import load_settings


def run(config_file: Annotated[Path, typer.Argument(metavar="CONFIG")]) -> None:
    """Monitor a machine and publish its health."""
    run_agent(load_settings(config_file, AgentConfig))
