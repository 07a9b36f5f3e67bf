"""Machine files and manifests for a folder of CWRU's original files."""

import csv
import io
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException, InvalidURL
from io import BytesIO
from pathlib import Path
from urllib.request import Request, urlopen

from rich.console import Console
from rich.progress import Progress
from scipy.io import loadmat

from edge.errors import InputError, SpallwatchError
from edge.files import write_atomically

HEALTHY_RATE_HZ = 48_000
DAMAGED_RATE_HZ = 12_000
NOMINAL_RPM = (1797, 1772, 1750, 1730)  # by load in hp

# Condition, defect size in mm, its clock position, and the records at 0, 1, 2 and 3 hp.
SERIES = (
    ("healthy", None, None, range(97, 101)),
    ("inner_race", 0.18, None, range(105, 109)),
    ("inner_race", 0.36, None, range(169, 173)),
    ("inner_race", 0.53, None, range(209, 213)),
    ("inner_race", 0.71, None, range(3001, 3005)),
    ("ball", 0.18, None, range(118, 122)),
    ("ball", 0.36, None, range(185, 189)),
    ("ball", 0.53, None, range(222, 226)),
    ("ball", 0.71, None, range(3005, 3009)),
    ("outer_race", 0.18, 6, range(130, 134)),
    ("outer_race", 0.18, 3, range(144, 148)),
    ("outer_race", 0.18, 12, (156, 158, 159, 160)),
    ("outer_race", 0.36, 6, range(197, 201)),
    ("outer_race", 0.53, 6, range(234, 238)),
    ("outer_race", 0.53, 3, range(246, 250)),
    ("outer_race", 0.53, 12, range(258, 262)),
)
BASE_URL = "https://engineering.case.edu/sites/default/files"
CREDIT = "Case Western Reserve University Bearing Data Center"
PAPER_SIZE_MM = 0.36
PAPER_WINDOW_S = 0.25
FOLD_SIZES_MM = (0.18, 0.36, 0.53)
SEARCH_DEPTH = 4
MANIFESTS = ("all.csv", "baseline.csv", "day-one.csv", "paper.csv", "ten-classes.csv")

log = logging.getLogger(__name__)

Rows = list[dict[str, object]]
TIMEOUT_S = 60
CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class Record:
    number: int
    condition: str
    size_mm: float | None
    clock: int | None
    load_hp: int

    @property
    def file_name(self) -> str:
        return f"{self.number}.mat"

    @property
    def rate_hz(self) -> int:
        return DAMAGED_RATE_HZ if self.size_mm else HEALTHY_RATE_HZ

    @property
    def bearing(self) -> str:
        # The clock positions may be one bearing turned in its housing, so they are never split.
        return f"{self.condition}-{self.size_mm}mm" if self.size_mm else self.condition


RECORDS = tuple(
    Record(number, condition, size_mm, clock, load_hp)
    for condition, size_mm, clock, numbers in SERIES
    for load_hp, number in enumerate(numbers)
)


def read_contents(record: Record, content: bytes, place: str, fix: str) -> tuple[str, int, float]:
    """The name of its drive-end channel, its rpm, and its length in seconds."""
    try:
        variables = loadmat(BytesIO(content))
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise InputError(f"{place}: not a whole MATLAB file. {fix}") from error
    # 99.mat also holds record 98, and 3001.mat to 3008.mat number their variables otherwise.
    prefix = f"X{record.number:03d}"
    channels = [name for name in variables if name.endswith("_DE_time")]
    if len(channels) > 1:
        channels = [name for name in channels if name == f"{prefix}_DE_time"]
    if not channels:
        raise InputError(f"{place}: holds no drive-end signal of record {record.number}. {fix}")
    stored_rpm = variables.get(f"{prefix}RPM")
    rpm = NOMINAL_RPM[record.load_hp] if stored_rpm is None else int(stored_rpm.item())
    return channels[0], rpm, variables[channels[0]].size / record.rate_hz


def download(folder: Path, base_url: str) -> None:
    """Fetch into recordings/ each record that the folder lacks."""
    present = _mat_files(folder)
    missing = [record for record in RECORDS if record.file_name not in present]
    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Downloading", total=len(missing))
        for number, record in enumerate(missing, 1):
            url = f"{base_url.rstrip('/')}/{record.file_name}"
            content = fetch(url, partial(progress.advance, task))
            read_contents(record, content, url, "Check --base-url, and any proxy on the way.")
            path = folder / "recordings" / record.file_name
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
            progress.update(task, completed=number)
            progress.console.out(f"Fetched {record.file_name} ({number} of {len(missing)})")


def write_manifests(folder: Path) -> list[Path]:
    """Describe the records that are there, and return the files written."""
    present = _mat_files(folder)
    found = {record: present[record.file_name] for record in RECORDS if record.file_name in present}
    if not found:
        raise InputError(
            f"{folder}: holds none of CWRU's drive-end files (97.mat, 105.mat, ...). "
            "Put them there under their original names, or add --download."
        )
    texts = {"machine.yaml": _machine(1.0), "machine-paper.yaml": _machine(PAPER_WINDOW_S)}
    texts |= {name: _as_csv(rows) for name, rows in _manifests(folder, found).items() if rows}

    log.info("Found %d of the %d records.", len(found), len(RECORDS))
    if others := sorted(present.keys() - {record.file_name for record in found}):
        log.info("Left out, as not among them: %s", ", ".join(others))
    return [
        folder / name for name, text in texts.items() if _write_unless_edited(folder / name, text)
    ]


def _mat_files(folder: Path) -> dict[str, Path]:
    """By name; of two with one name, the one nearer the top."""
    files: dict[str, Path] = {}
    for depth in range(SEARCH_DEPTH):
        for path in sorted(folder.glob("*/" * depth + "*.mat")):
            files.setdefault(path.name, path)
    return files


def _manifests(folder: Path, found: dict[Record, Path]) -> dict[str, Rows]:
    manifests: dict[str, Rows] = {name: [] for name in MANIFESTS}
    for record, path in found.items():
        fix = "Delete it, and fetch it again with --download."
        channel, rpm, seconds = read_contents(record, path.read_bytes(), str(path), fix)
        file = path.relative_to(folder).as_posix()
        row: dict[str, object] = {
            "file": file if file[0].isalnum() else f"./{file}",  # never a spreadsheet formula
            "condition": record.condition,
            "severity": record.size_mm,
            "bearing": record.bearing,
            "rpm": rpm,
            "sample_rate_hz": record.rate_hz,
            "channels": channel,
            "load_hp": record.load_hp,
            "clock": record.clock,
        }
        manifests["all.csv"].append(row)
        middle_s = None if record.size_mm else round(seconds / 2)
        manifests["day-one.csv"].append(row | {"start_s": middle_s})
        if not record.size_mm:
            manifests["baseline.csv"].append(row | {"end_s": middle_s})
        if record.size_mm in (None, PAPER_SIZE_MM):
            manifests["paper.csv"].append(row)
        if (fold := _fold(record)) is not None:
            manifests["ten-classes.csv"].append(row | {"fold": fold})
    return manifests


def _fold(record: Record) -> int | None:
    """One defect size, so that its bearings are unseen. The one healthy bearing goes by load."""
    if not record.size_mm:
        return record.load_hp % len(FOLD_SIZES_MM)
    if record.size_mm in FOLD_SIZES_MM and record.clock in (None, 6):
        return FOLD_SIZES_MM.index(record.size_mm)
    return None


def _machine(window_s: float) -> str:
    return (
        f"# {CREDIT}: the motor's drive end.\n"
        "name: cwru\n"
        'bearing: {model: "6205"}\n'
        f"window_s: {window_s}\n"
        "signals:\n"
        f"  - {{name: vibration, kind: vibration, unit: g, sample_rate_hz: {DAMAGED_RATE_HZ}}}\n"
    )


def _as_csv(rows: Rows) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _write_unless_edited(path: Path, text: str) -> bool:
    """A file from an earlier run may gain rows, but no line of a file is ever lost."""
    content = text.encode(errors="surrogateescape")
    if path.exists() and not set(path.read_bytes().splitlines()) <= set(content.splitlines()):
        log.warning(
            "%s: kept, since it has other content. Delete it to have it written anew.", path
        )
        return False
    write_atomically(path, content)
    return True


def fetch(url: str, advance: Callable[[float], None]) -> bytes:
    """`advance` is told what fraction of the file each piece adds."""
    content = bytearray()
    try:
        request = Request(url, headers={"User-Agent": "spallwatch"})
        with urlopen(request, timeout=TIMEOUT_S) as response:
            promised = int(response.headers.get("Content-Length", 0))
            while chunk := response.read(CHUNK_BYTES):
                content += chunk
                advance(len(chunk) / promised if promised else 0)
        if len(content) < promised:
            raise ConnectionError(f"cut off after {len(content)} of {promised} bytes")
    except (ValueError, InvalidURL) as error:
        raise InputError(f"{url}: not a web address. Give --base-url as https://...") from error
    except (OSError, HTTPException) as error:
        raise SpallwatchError(
            f"{url}: {getattr(error, 'reason', error)}. Check the connection and --base-url, "
            "then run the command again: the files fetched so far are kept."
        ) from error
    return bytes(content)
