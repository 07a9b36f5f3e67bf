"""`spallwatch diagnose`: judge recordings with a model."""

import json
from pathlib import Path
from typing import Annotated

import typer

from edge.diagnosis.model_file import load_model
from edge.diagnosis.monitor import Monitor
from edge.publish.message import health_message
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows


def diagnose(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL")],
    manifest: Path,
    as_json: Annotated[bool, typer.Option("--json")] = False,
    windows: Annotated[bool, typer.Option("--windows")] = False,
) -> None:
    """Judge recordings with a model."""
    model = load_model(model_file)
    for row in read_manifest(manifest):
        monitor = Monitor(model.machine, model, model.baseline)
        for seq, window in enumerate(read_windows(row, model.machine)):
            health = monitor.assess(window)
            message = {"file": row.file} | health_message(
                health, agent_id="", boot_id="", seq=seq, ts=window.start_ms, clock_synced=False
            )
            if windows:
                print(json.dumps(message))
        if not windows:
            print(json.dumps(message) if as_json else f"{row.file}: {message['state']}")
