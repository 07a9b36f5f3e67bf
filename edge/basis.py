"""What `diagnose` compares recordings with, from a model file, a machine file or an agent's config.

An agent's config and state need Linux, so their modules are imported only where they are used.
"""

import logging
import sqlite3
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from edge.batch import Basis, judge_recording, learn_baseline
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.measure.measurement import speed_band
from edge.diagnosis.verdict.memory import Memory
from edge.errors import InputError, NewerFormat
from edge.machine import Machine
from edge.model.model_file import DESCRIPTION, Model, load_model
from edge.model.starter import NO_MODEL, or_starter
from edge.recordings.channels import overlapping
from edge.recordings.manifest import Row
from edge.recordings.recording import first_bytes, reading
from edge.recordings.windows import read_windows
from edge.settings import load_settings, read_yaml
from edge.storage.history.capture import Capture, is_like_the_baseline

if TYPE_CHECKING:
    from edge.config import AgentConfig
    from edge.storage.state import SavedState

log = logging.getLogger(__name__)
SUSPECT = "the agent's baseline was learned during a warning, so it cannot confirm health"
YAML = (".yaml", ".yml")
CAPTURE_WINDOWS = 30  # so that a long baseline is not read to its end again


def is_basis(path: Path) -> bool:
    """Whether it is a model file, a machine file or a config, and so not a recording."""
    if path.suffix.lower() in (*YAML, ".spall"):
        return True
    with suppress(InputError), reading(path):  # the reader of recordings will say what is wrong
        if first_bytes(path, 2) == b"PK":
            with zipfile.ZipFile(path) as archive:
                return DESCRIPTION in archive.namelist()
    return False


def load_basis(path: Path) -> Basis:
    if path.suffix.lower() not in YAML:
        model = load_model(path)
        return Basis(model.machine, model.baseline, model, f"of model {path.name}")
    content, _ = read_yaml(path)
    if isinstance(content, dict) and _is_config(set(content)):
        from edge.config import AgentConfig

        return agents_basis(load_settings(path, AgentConfig))
    machine = load_settings(path, Machine)
    return Basis(machine, Baseline.empty(machine))


def with_baseline_of(
    basis: Basis, rows: Sequence[Row], manifest: str, diagnosed: Sequence[Row]
) -> Basis:
    """Learns from the rows labelled healthy, or else from those with no label.

    An unlabelled row may be damaged, so it is never the baseline for its own diagnosis.
    """
    healthy = [row for row in rows if row.condition == "healthy"]
    if not healthy:
        unlabelled = [row for row in rows if row.condition is None]
        suspects = {row for row, _ in overlapping(unlabelled, diagnosed, basis.machine)}
        healthy = [row for row in unlabelled if row not in suspects]
    if not healthy:
        raise InputError(
            f"{manifest}: no row's condition is `healthy`. --baseline takes recordings of the "
            "healthy machine: label them, or give other recordings than those to be diagnosed."
        )
    recordings = (read_windows(row, basis.machine, keep_short=True) for row in healthy)
    baseline = learn_baseline(basis.machine, recordings, [row.label for row in healthy])
    origin = f"learned from {Path(manifest).name}"
    basis = replace(basis, baseline=baseline, origin=origin, answers=Memory(), healthy=None)
    return replace(basis, captures=lambda: _captures_of(healthy, basis))


def with_model(basis: Basis, model: str | Path | Model | None) -> Basis:
    """Chooses which networks run, for `diagnose` and for Python. `model` is what the user gave.

    Only its networks are taken, and not any baseline that it holds.
    """
    if model is None:
        own = basis.model if basis.refuses_starter else or_starter(basis.model, basis.machine)
        return replace(basis, model=own)
    if model == NO_MODEL:
        return replace(basis, model=None)
    if isinstance(model, Model):
        model.space.check_fits(basis.machine, model.machine)
    else:
        model = load_model(Path(model), basis.machine)
    if model.space.is_portable and not basis.baseline.is_ready:
        log.warning("A fleet model cannot run without a baseline. Give --baseline.")
    return replace(basis, model=or_starter(model, basis.machine))


def _is_config(keys: set[str]) -> bool:
    """Most of the keys decide, so that a file with a mistake gets the errors for its kind."""
    others = keys - set(Machine.model_fields)
    return 2 * len(others) > len(keys) and bool(others & {"machine", "model", "source"})


def _captures_of(rows: Sequence[Row], basis: Basis) -> list[Capture]:
    """Takes one from the first healthy row near each speed."""
    from edge.report.of_recordings import capture_of  # it loads the libraries of the report

    captures: dict[int, Capture] = {}
    for row in rows:
        speed = speed_band(row.rpm) if row.rpm else 0
        if speed not in captures or not row.rpm:
            windows = read_windows(row, basis.machine, keep_short=True)
            while stretch := list(islice(windows, CAPTURE_WINDOWS)):
                outcome = judge_recording(stretch, basis)
                if is_like_the_baseline(outcome.assessment) and outcome.assessment.rpm:
                    speed = speed or speed_band(outcome.assessment.rpm)
                    capture = captures.setdefault(speed, capture_of(outcome, basis))
                    capture.clock_synced &= row.time_ms is not None
                    break
    return list(captures.values())


def agents_state(config: "AgentConfig") -> "SavedState":
    """It only reads, so the agent may be running."""
    from edge.storage.folder import check_access
    from edge.storage.state import SavedState

    check_access(config.own_dir)
    return SavedState.load(config.own_dir, config.id)


def agents_basis(config: "AgentConfig") -> Basis:
    from edge.config import load_machine_and_model
    from edge.storage.history.file import BASELINES, HistoryFile

    machine, model = load_machine_and_model(config)
    state, rpm = agents_state(config), config.speed.rpm if config.speed else None
    without = Basis(machine, Baseline.empty(machine), model, rpm=rpm)
    without = replace(without, refuses_starter=config.model == NO_MODEL)

    def captures() -> list[Capture]:
        with suppress(sqlite3.Error, NewerFormat):  # then the plots lack only an overlay
            return HistoryFile(config.own_dir, config.id).read(BASELINES)
        return []

    own = replace(without, origin=f"of agent {config.id}", captures=captures)
    if model and config.baseline == "model" and not state.record.is_accepted:
        return replace(own, baseline=model.baseline)
    baseline = state.baseline
    if not (baseline and baseline.is_ready and baseline.layout.fits(machine.layout)):
        log.warning("%s holds no baseline of %s for these signals yet.", config.own_dir, config.id)
        return without
    memory = state.record.memory
    healthy = state.healthy_baseline() if memory.accepted else None
    for each in (baseline, healthy):
        if each and each.holds_damage:
            each.trust, each.remark = each.trust.once_doubted(), SUSPECT
    answers = Memory(accepted=memory.accepted, last_answer=memory.last_answer)
    return replace(own, baseline=baseline, answers=answers, healthy=healthy)
