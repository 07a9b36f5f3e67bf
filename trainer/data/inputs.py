"""The rows to train on, and the machine that each was recorded on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge.errors import InputError
from edge.machine import Machine
from edge.model.model_file import Model
from edge.recordings.cells import is_empty
from edge.recordings.manifest import Row, is_manifest, locator, read_manifest
from edge.settings import load_settings
from trainer.config import TrainingSettings
from trainer.data.examples import HEALTHY, Examples, labelled_rows, load_examples
from trainer.data.fleet import baseline_of, load_fleet

YAML = (".yaml", ".yml")


@dataclass(frozen=True)
class Inputs:
    rows: list[Row]  # the labelled ones. In a fleet, their `machine` column has the names below
    machines: dict[str, Machine]
    paths: list[Path]  # of every file that is read

    def examples(self, settings: TrainingSettings) -> Examples:
        """Several machines make a fleet model."""
        if len(self.machines) > 1:
            return load_fleet(self.rows, self.machines, settings)
        return load_examples(self.rows, next(iter(self.machines.values())), settings)

    def baseline_model(self) -> Model:
        if len(self.machines) > 1:
            raise InputError(
                f"a baseline is one machine's, but the rows are of {', '.join(self.machines)}. "
                "Give --baseline-only one machine's rows."
            )
        (machine,), healthy = (
            self.machines.values(),
            [r for r in self.rows if r.condition == HEALTHY],
        )
        return Model(machine, baseline_of(healthy, machine, keep_short=True))


def read_inputs(paths: Sequence[Path]) -> Inputs:
    """A machine file serves the manifests after it, but for rows whose `machine` names another."""
    files: dict[Path, Machine] = {}
    listed: list[tuple[Row, Path]] = []
    manifests, default = [], None
    for path, following in zip(paths, [*paths[1:], None], strict=True):
        if _is_machine_file(path, is_first=path is paths[0] and following is not None):
            default = path.resolve()
            files[default] = load_settings(path, Machine)
            if following is None or following.suffix.lower() in YAML:
                raise InputError(f"{path}: no manifest follows this machine file. Name one.")
        else:
            manifests.append(path)
            listed += _with_machines(path, default, files)

    used = list(dict.fromkeys(file for row, file in listed if row.condition))
    counts = Counter(files[file].name for file in used)
    names = {f: files[f].name if counts[files[f].name] == 1 else str(f) for f in used}
    rows = [
        _in_fleet(row, names[file]) if row.condition and len(used) > 1 else row
        for row, file in listed
    ]
    return Inputs(
        labelled_rows(rows, ", ".join(map(str, manifests))),
        {names[f]: files[f].model_copy(update={"name": names[f]}) for f in used},
        [*files, *manifests, *(row.path for row in rows)],
    )


def _is_machine_file(path: Path, *, is_first: bool) -> bool:
    return path.suffix.lower() in YAML or (is_first and not is_manifest(path))


def _with_machines(
    manifest: Path, default: Path | None, files: dict[Path, Machine]
) -> list[tuple[Row, Path]]:
    rows = read_manifest(manifest)
    cells = [row.columns.get("machine", "") for row in rows]
    # Beside a machine file, a column that names no such file is only a label to split by.
    if default and not any(cell.lower().endswith(YAML) for cell in cells):
        return [(row, default) for row in rows]
    found, locate = [], locator(manifest.parent)
    for row, cell in zip(rows, cells, strict=True):
        file = default if is_empty(cell) else locate(cell).resolve()
        if file is None:
            raise InputError(
                f"{row.place}: it has no machine. Name its machine file in a `machine` column, "
                "or before the manifest on the command line."
            )
        if file not in files:
            if not file.is_file():
                raise InputError(
                    f"{row.place}: `machine` is {cell}, but there is no such file. "
                    "Give the path of the row's machine file, from the manifest's folder."
                )
            files[file] = load_settings(file, Machine)
        found.append((row, file))
    return found


def _in_fleet(row: Row, machine: str) -> Row:
    """Two machines may each have a bearing called B1."""
    bearing = row.bearing and f"{machine}/{row.bearing}"
    return replace(row, bearing=bearing, columns=row.columns | {"machine": machine})
