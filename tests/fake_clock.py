"""A wall clock that starts out wrong and is then set, as a Pi's is. The uptime is the real one."""

import time

from edge.storage import clock

DAY_MS = 86_400_000


class FakeClock:
    def __init__(self, monkeypatch, folder, error_ms=-3 * DAY_MS):
        self.error_ms, self.is_set = error_ms, False
        self._time_ns, self._boot_file = time.time_ns, folder / "boot_id"
        self._boot_file.write_text("first")
        monkeypatch.setattr(time, "time_ns", lambda: self._time_ns() + self.error_ms * 1_000_000)
        monkeypatch.setattr(clock, "is_synchronised", lambda: self.is_set)
        monkeypatch.setattr(clock, "BOOT_ID_FILE", self._boot_file)

    def read(self):
        """What it shows, and the truth."""
        true_ms = self._time_ns() // 1_000_000
        return true_ms + self.error_ms, true_ms

    def set(self):
        self.error_ms, self.is_set = 0, True

    def reboot(self):
        self._boot_file.write_text(self._boot_file.read_text() + "+")
