"""What `fetch` moves: a list of recordings, and the folder that they are put in."""

import io
import logging
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, ValidationError

from edge.errors import SpallwatchError
from edge.files import file_tag, write_atomically
from edge.machine import Machine
from edge.recordings.manifest import read_manifest
from edge.recordings.manifest.sheet import append_rows
from edge.storage.kept.segments import MACHINE_FILE, MANIFEST, manifest_row, prepare_folder

log = logging.getLogger(__name__)


class Listed(BaseModel):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,100}\.npz$")  # so it is no path
    rpm: FiniteFloat
    time: AwareDatetime
    kept_for: str
    condition: str | None = None
    severity: FiniteFloat | None = None
    bearing: str | None = None


class Listing(BaseModel):
    """File 0 of a fetch. The recordings follow in its order."""

    machine: Machine
    recordings: list[Listed]

    def as_bytes(self) -> bytes:
        return self.model_dump_json(by_alias=True, exclude_none=True).encode()


class Saved(NamedTuple):
    new: int
    unlabelled: int  # of the new
    known: int  # that an earlier fetch had brought


def save_fetched(
    folder: Path,
    agent_name: str,
    download: Callable[[int], bytes | None],
    labels: Mapping[str, object],
) -> Saved:
    """`labels` go to recordings that have none. What is saved before a failure stays."""
    try:
        listing = Listing.model_validate_json(download(0) or b"")
    except ValidationError:
        raise SpallwatchError(f"{agent_name} sent a list that this release cannot read.") from None
    if not prepare_folder(folder, listing.machine):
        text = "%s differs from the agent's machine file. Check its bearing before training."
        log.warning(text, folder / MACHINE_FILE)
    manifest = folder / MANIFEST
    rows = {row.file for row in read_manifest(manifest)} if manifest.exists() else set()
    new = unlabelled = known = 0
    for number, each in enumerate(listing.recordings, 1):
        path = folder / f"{file_tag(agent_name)}-{each.name}"
        if path.name in rows and path.exists():
            known += 1
        elif (content := download(number)) is None:
            log.warning("%s is no longer kept.", each.name)
        else:
            _check_whole(content, each.name)
            write_atomically(path, content)
            own = each.model_dump(include={"condition", "severity", "bearing"}, exclude_none=True)
            cells = own if each.condition else {**labels, **own}
            if path.name not in rows:
                row = manifest_row(path.name, each.rpm, each.time) | cells
                append_rows(manifest, [row | {"kept_for": each.kept_for}])
                unlabelled += not cells.get("condition")
            new += 1
    return Saved(new, unlabelled, known)


def _check_whole(content: bytes, name: str) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            is_whole = archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        is_whole = False
    if not is_whole:
        raise SpallwatchError(
            f"{name} fails its checksum. Fetch again; if it still does, the Pi's copy is damaged."
        )
