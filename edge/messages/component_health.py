"""The content of a component's own message."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class SensorLevels:
    signal: str
    unit: str
    rms: float
    kurtosis: float
    velocity_mm_s: float | None
    iso_zone: str | None
    rise_db: float | None  # broadband, over the baseline


@dataclass(frozen=True, kw_only=True)
class ComponentHealth:
    """Each field's name is its key in the message."""

    name: str
    kind: Literal["bearing", "shaft"]
    state: str  # as the health message's: its own verdict, or why nothing is judged
    state_code: int
    held_state_code: int | None  # 0 to 2, held while nothing is judged, as are the next five
    fault: str | None
    fault_code: int | None  # a bearing's are `fault_code`'s, a shaft's `machine_fault_code`'s
    line_order: float | None
    since_ts: int | None
    trend: str | None
    severity_level: int | None  # these two are null while nothing is judged
    health_index: float | None
    levels: tuple[SensorLevels, ...]  # of the signals tied to it; none if the window failed
