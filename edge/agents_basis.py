"""What an agent judges against, read from its state folder."""

import logging
import sqlite3
from contextlib import suppress
from dataclasses import replace

from edge.batch import Basis
from edge.config import AgentConfig
from edge.diagnosis.baseline.baseline import Baseline
from edge.service.agent_monitor import load_machine_and_model
from edge.service.stored_monitor import LOST
from edge.storage.history.capture import Capture
from edge.storage.history.file import BASELINES, HistoryFile
from edge.storage.state import Record
from edge.storage.store import BASELINE, RECORD, Store
from edge.versions import NewerFormat
from spallwatch.cli.stored_state import check_readable

log = logging.getLogger(__name__)

SUSPECT = "the agent's baseline was learned under a warning, so it cannot vouch for health"


def agents_record(config: AgentConfig) -> Record | None:
    """None if this agent has kept no state. It only reads, so the agent may be running."""
    store = Store(config.own_dir)
    check_readable(store.folder)
    if not (store.has(RECORD) or store.has(BASELINE)):
        return None
    record = store.read_if_whole(RECORD, Record) or Record()
    return record if record.agent_id in (None, config.id) else None


def agents_basis(config: AgentConfig) -> Basis:
    machine, model = load_machine_and_model(config)
    record, store = agents_record(config), Store(config.own_dir)
    rpm = config.speed.rpm if config.speed else None
    without = Basis(machine, Baseline.empty(machine), model, rpm=rpm)

    def captures() -> list[Capture]:
        with suppress(sqlite3.Error, NewerFormat):  # then the plots lack only an overlay
            return HistoryFile(store.folder, config.id).read(BASELINES)
        return []

    own = replace(without, origin=f"of agent {config.id}", captures=captures)
    if model and config.baseline == "model" and not (record and record.is_accepted):
        return replace(own, baseline=model.baseline)
    baseline = store.read_if_whole(BASELINE, Baseline) if record else None
    if not (record and baseline and baseline.is_ready and baseline.layout.fits(machine.layout)):
        log.warning("%s holds no baseline of %s for these signals yet.", store.folder, config.id)
        return without
    if record.was_lost or baseline.is_suspect:
        baseline.doubt = LOST if record.was_lost else SUSPECT
    return replace(own, baseline=baseline, note=record.memory.note)
