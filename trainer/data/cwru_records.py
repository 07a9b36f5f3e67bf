"""What each CWRU drive-end record is. The files hold no label and no sample rate."""

from dataclasses import dataclass
from io import BytesIO

from scipy.io import loadmat

from edge.errors import InputError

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


@dataclass(frozen=True)
class Contents:
    channel: str
    rpm: int
    seconds: float


def read_contents(record: Record, content: bytes, place: str, fix: str) -> Contents:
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
    return Contents(channels[0], rpm, variables[channels[0]].size / record.rate_hz)
