"""The model file: one zip of a JSON description and TFLite graphs."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from edge.atomic import write_atomically
from edge.diagnosis.baseline import Baseline
from edge.diagnosis.operating_point import OperatingPoint
from edge.diagnosis.prediction import Prediction
from edge.errors import InputError
from edge.features.domains import feature_vector
from edge.features.signal import Signal
from edge.machine import Machine
from edge.model.graph import Graph
from edge.model.networks import Networks, NetworksDescription
from edge.settings import Settings
from edge.state.migrations import baseline_from_1
from edge.versions import check_format

FORMAT_VERSION = 2
DESCRIPTION = "model.json"
MAX_BYTES = 64 * 2**20
DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TypeError, ValueError
TRUSTED_MACRO_F1 = 0.9
TRUSTED_FALSE_ALARMS = 0.02


class Validation(Settings):
    """How the classifier's method scored on windows that were kept from it."""

    split: str
    unseen_bearings: bool
    windows: int
    accuracy: float
    macro_f1: float
    false_alarms: float  # the share of healthy windows called damaged

    @property
    def passed_on_unseen_bearings(self) -> bool:
        return (
            self.unseen_bearings
            and self.macro_f1 >= TRUSTED_MACRO_F1
            and self.false_alarms <= TRUSTED_FALSE_ALARMS
        )


@dataclass(frozen=True)
class Model:
    machine: Machine
    baseline: Baseline
    networks: Networks | None = None
    validation: Validation | None = None
    sha256: str = ""  # of the file that it was loaded from

    @property
    def classes(self) -> tuple[str, ...]:
        return self.networks.description.classes if self.networks else ()

    @property
    def tested_on_unseen_bearings(self) -> bool:
        """A test that the classifier failed earns it no trust."""
        return self.validation is not None and self.validation.passed_on_unseen_bearings

    def check_fits(self, machine: Machine) -> None:
        if not machine.layout.fits(self.machine.layout):
            raise InputError(
                f"the model was trained on {self.machine.layout}, but machine {machine.name} "
                f"has {machine.layout}. Make the machine file agree, or train again with it."
            )

    def predict(
        self, signals: dict[str, Signal], point: OperatingPoint, machine: Machine
    ) -> Prediction | None:
        """The networks were trained on stated speeds, so they get the stated one."""
        if self.networks is None:
            return None
        features = feature_vector(signals, point.rpm, machine, self.networks.description.domains)
        band = self.baseline.band_for(point)
        return replace(
            self.networks.predict(features),
            is_tested=self.tested_on_unseen_bearings,
            trained_total_db=band.levels_at(point.rpm).get("total", np.zeros(0)) if band else None,
        )


class _Description(Settings):
    format_version: int
    machine: Machine
    baseline: Baseline
    networks: NetworksDescription | None
    validation: Validation | None
    checksums: dict[str, str]  # SHA-256 of each graph


def save_model(path: Path, model: Model) -> None:
    graphs = model.networks.graphs if model.networks else {}
    description = _Description(
        format_version=FORMAT_VERSION,
        machine=model.machine,
        baseline=model.baseline,
        networks=model.networks.description if model.networks else None,
        validation=model.validation,
        checksums={name: _sha256(graph.content) for name, graph in graphs.items()},
    )
    members = {name: graph.content for name, graph in graphs.items()}
    members[DESCRIPTION] = description.model_dump_json(by_alias=True).encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            # A bare ZipInfo has a fixed date, so one seed gives one file.
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
    write_atomically(path, content.getvalue())


def load_model(path: Path) -> Model:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the model file's path.") from error
    if path.suffix.lower() in (".yaml", ".yml") and not content.startswith(b"PK"):
        raise InputError(
            f"{path}: it is a machine file or a config, and a model file is needed here. Make one "
            "with `spallwatch train MACHINE MANIFEST --baseline-only --out FILE.spall`."
        )
    try:
        return _unpack(path, content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, (DESCRIPTION, *first["loc"])))
        raise _damaged(path, f"{place}: {first['msg']}") from error
    except DAMAGE as error:
        raise _damaged(path, str(error)) from error


def _unpack(path: Path, content: bytes) -> Model:
    too_large = f"it is over the limit of {MAX_BYTES >> 20} MB"
    if len(content) > MAX_BYTES:
        raise ValueError(too_large)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(too_large)
        if any(m.compress_type > zipfile.ZIP_DEFLATED for m in archive.infolist()):
            raise ValueError("it is packed by an unknown method")
        stored = json.loads(archive.read(DESCRIPTION))
        check_format(path, "model", stored["format_version"], FORMAT_VERSION)
        if stored["format_version"] == 1:
            stored["baseline"] = baseline_from_1(stored["baseline"], "labelled")
        description = _Description.model_validate(stored)
        graphs = {}
        for name, checksum in description.checksums.items():
            graph = archive.read(name)
            if _sha256(graph) != checksum:
                raise ValueError(f"{name} fails its checksum")
            graphs[name] = Graph(graph)
    networks = Networks(description.networks, graphs) if description.networks else None
    if networks:
        networks.try_out(description.machine)
    return Model(
        description.machine,
        description.baseline,
        networks,
        description.validation,
        _sha256(content),
    )


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path}: damaged, or not a model file ({cause}). Copy it again, or train it again."
    )


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
