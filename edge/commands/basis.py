"""What `diagnose` judges against, from a model file, a machine file or an agent's config."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge.batch import Basis, learn_baseline
from edge.commands.stored_state import check_readable
from edge.config import AgentConfig
from edge.diagnosis.baseline import Baseline
from edge.errors import InputError
from edge.machine import Machine
from edge.model.model_file import load_model
from edge.recordings.manifest import Row
from edge.recordings.windows import read_windows
from edge.service.agent_monitor import load_machine_and_model
from edge.settings import load_settings
from edge.state.record import Record
from edge.state.store import BASELINE, RECORD, Store
from edge.state.stored_monitor import LOST
from edge.yaml_file import read_yaml

log = logging.getLogger(__name__)

SUSPECT = "the agent's baseline was learned under a warning, so it cannot vouch for health"


def load_basis(path: Path) -> Basis:
    if path.suffix.lower() not in (".yaml", ".yml"):
        model = load_model(path)
        return Basis(model.machine, model.baseline, model, f"of model {path.name}")
    content, _ = read_yaml(path)
    if isinstance(content, dict) and _is_config(set(content)):
        return _agents_basis(load_settings(path, AgentConfig))
    machine = load_settings(path, Machine)
    return Basis(machine, Baseline.empty(machine))


def with_baseline_of(basis: Basis, rows: Sequence[Row], manifest: str) -> Basis:
    """Rows that are labelled as anything but healthy are left out."""
    healthy = [row for row in rows if row.condition in (None, "healthy")]
    if not healthy:
        raise InputError(
            f"{manifest}: no row's condition is `healthy`. "
            "--baseline takes recordings of the sound machine."
        )
    recordings = (read_windows(row, basis.machine, keep_short=True) for row in healthy)
    baseline = learn_baseline(basis.machine, recordings, [row.label for row in healthy])
    return replace(basis, baseline=baseline, origin=f"learned from {Path(manifest).name}", note="")


def _is_config(keys: set[str]) -> bool:
    """By most of its keys, so that a file with a slip gets the errors of its own kind."""
    return len(keys & set(AgentConfig.model_fields)) > len(keys & set(Machine.model_fields))


def _agents_basis(config: AgentConfig) -> Basis:
    """It only reads, so the agent may be running."""
    machine, model = load_machine_and_model(config)
    store = Store(config.own_dir)
    check_readable(store.folder)
    record = store.read_if_whole(RECORD, Record) or Record()
    is_own = record.agent_id in (None, config.id)
    record = record if is_own else Record()
    rpm = config.speed.rpm if config.speed else None
    if model and config.baseline == "model" and not record.is_accepted:
        return Basis(machine, model.baseline, model, f"of the model of agent {config.id}", rpm)

    baseline = store.read_if_whole(BASELINE, Baseline) if is_own else None
    if not (baseline and baseline.is_ready and baseline.layout.fits(machine.layout)):
        log.warning("%s holds no baseline of %s for these signals yet.", store.folder, config.id)
        return Basis(machine, Baseline.empty(machine), model, rpm=rpm)
    if record.was_lost or baseline.is_suspect:
        baseline.doubt = LOST if record.was_lost else SUSPECT
    return Basis(machine, baseline, model, f"of agent {config.id}", rpm, record.memory.note)
