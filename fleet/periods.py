"""The health messages of a minute or an hour, as one row."""

import struct
from dataclasses import dataclass, field
from typing import Self

from edge.publish.message import Message

MINUTE_MS, HOUR_MS, DAY_MS = 60_000, 3_600_000, 86_400_000
KEPT_MS = {MINUTE_MS: DAY_MS, HOUR_MS: 400 * DAY_MS}  # by the length of a period

# Their order is part of the store's format.
KEYS = (
    *("health_index", "rpm", "vibration_rms_g", "vibration_rms_raw", "current_rms_a", "kurtosis"),
    *("velocity_mm_s", "rise_db", "outer_race_db", "inner_race_db", "ball_db", "cage_db"),
    *("imbalance_db", "misalignment_db"),
)
_LAYOUT = struct.Struct(f"<2b{len(KEYS)}f{len(KEYS)}H")
_MOST_COUNTED = 0xFFFF
_JUDGED = ("healthy", "warning", "alarm", "unsure")


@dataclass
class Period:
    """The worst held codes, or -1, and the means of the windows that were judged."""

    bearing_code: int = -1
    machine_code: int = -1
    means: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    def add(self, health: Message) -> None:
        self.bearing_code = max(self.bearing_code, _code(health.get("bearing_state_code")))
        self.machine_code = max(self.machine_code, _code(health.get("machine_state_code")))
        for key in KEYS if health["state"] in _JUDGED else ():
            if (value := health.get(key)) is not None:
                count = self.counts[key] = min(self.counts.get(key, 0) + 1, _MOST_COUNTED)
                mean = self.means.get(key, 0)
                self.means[key] = mean + (value - mean) / count

    def packed(self) -> bytes:
        values = (each.get(key, 0) for each in (self.means, self.counts) for key in KEYS)
        return _LAYOUT.pack(self.bearing_code, self.machine_code, *values)

    @classmethod
    def unpacked(cls, content: bytes) -> Self:
        bearing_code, machine_code, *values = _LAYOUT.unpack(content)
        counts = {key: n for key, n in zip(KEYS, values[len(KEYS) :], strict=True) if n}
        means = {key: mean for key, mean in zip(KEYS, values, strict=False) if key in counts}
        return cls(bearing_code, machine_code, means, counts)


def _code(held: int | None) -> int:
    return held if held is not None and held <= 2 else -1
