"""Putting right the times that were read before the clock was set.

A Pi has no battery, so it starts with the time at which it was switched off. The time since boot
never jumps. So a reading is mended by the change in the clock's offset from that, within one boot.
"""

import ctypes
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from edge.storage.small_file import SmallFile

FORMAT_VERSION = 1
SYNCED_FLAG = Path("/run/systemd/timesync/synchronized")
BOOT_ID_FILE = Path("/proc/sys/kernel/random/boot_id")
UNSYNCED_ERROR_US = 16_000_000  # the kernel's greatest `maxerror`
STEP_MS = 1000
BOOTS_KEPT = 100
_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # the first counts a suspend too
_adjtimex = getattr(ctypes.CDLL(None), "adjtimex", lambda _: -1)


def is_synchronised() -> bool:
    """timesyncd, chrony and ntpd all tell the kernel their error, but not all clear STA_UNSYNC."""
    timex = (ctypes.c_long * 64)()  # modes, offset, freq, maxerror and more; modes 0 only reads
    return (_adjtimex(timex) >= 0 and timex[3] < UNSYNCED_ERROR_US) or SYNCED_FLAG.exists()


def uptime_ms() -> int:
    return time.clock_gettime_ns(_UPTIME) // 1_000_000


class Origin(NamedTuple):
    """The clock that a time was read from."""

    boot: str
    offset_ms: int  # its reading less the uptime


class _Stored(BaseModel):
    true_offsets_ms: dict[str, int] = {}  # by boot
    held: dict[int, Origin | None] = {}  # times that later messages may repeat


class Clock:
    """One thread updates it, and any may read."""

    def __init__(self, state_dir: Path) -> None:
        self._file = SmallFile(state_dir / "clock.json", "record of the clock", FORMAT_VERSION)
        self.boot = BOOT_ID_FILE.read_text().strip() if BOOT_ID_FILE.exists() else ""
        self._offset_ms = time.time_ns() // 1_000_000 - uptime_ms()
        self._before_step = (self._offset_ms, -1)  # the offset, and the uptime when it ended
        self._stored = self._file.load(_Stored) or _Stored()
        self.update()

    @property
    def is_set(self) -> bool:
        """Since this boot. A clock that then loses its server drifts by only seconds a day."""
        return self.boot in self._stored.true_offsets_ms

    def update(self) -> None:
        is_synced = is_synchronised()  # first, so that the offset is from after the step
        now_ms, up_ms = time.time_ns() // 1_000_000, uptime_ms()
        if abs(now_ms - up_ms - self._offset_ms) > STEP_MS:
            self._before_step, self._offset_ms = (self._offset_ms, up_ms), now_ms - up_ms
        known = self._stored.true_offsets_ms
        if is_synced and not (self.is_set and abs(known[self.boot] - self._offset_ms) <= STEP_MS):
            newest = [*known.items(), (self.boot, self._offset_ms)][-BOOTS_KEPT:]
            self._stored.true_offsets_ms = dict(newest)
            self._file.save(self._stored)

    def origin(self, ts_ms: int) -> Origin | None:
        """Of a time read lately. None if this boot cannot have read it, as with a recording's."""
        spans = [(self._offset_ms, uptime_ms() + STEP_MS), self._before_step]
        offsets = [offset for offset, until_ms in spans if 0 <= ts_ms - offset <= until_ms]
        return Origin(self.boot, min(offsets)) if offsets else None  # the later reading

    def origins(self, times_ms: Iterable[int]) -> dict[int, Origin | None]:
        """Of one window's times. Those that the last one held keep their origin, however old."""
        held = self._stored.held
        self._stored.held = {ts: held[ts] if ts in held else self.origin(ts) for ts in times_ms}
        return self._stored.held

    def correction_ms(self, origin: Origin) -> int | None:
        """None until that boot's clock has been set."""
        true_ms = self._stored.true_offsets_ms.get(origin.boot)
        if true_ms is None:
            return None
        return true_ms - origin.offset_ms if abs(true_ms - origin.offset_ms) > STEP_MS else 0
