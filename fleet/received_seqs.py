"""Which of an agent's messages have come, so that none counts twice and a loss shows."""

import bisect
from itertools import pairwise

from pydantic import BaseModel

from fleet.periods import DAY_MS

MOST_RUNS = 10
MOST_RANGES = 50


class ReceivedSeqs(BaseModel):
    ranges: dict[str, list[tuple[int, int]]] = {}  # first and last `seq`, by `boot_id`
    count: int = 0
    given_up: int = 0  # missing from gaps that are no longer listed
    gap_ms: int = 0  # when the last gap opened
    missing_before: int = 0  # when a day had last passed with no gap

    @property
    def missing(self) -> int:
        return self.given_up + sum(map(_between, self.ranges.values()))

    def missing_lately(self, now_ms: int) -> int:
        return max(0, self.missing - self.missing_before) if now_ms - self.gap_ms < DAY_MS else 0

    def add(self, boot_id: str, seq: int, now_ms: int, *, is_late: bool) -> bool:
        """False if it has come before."""
        missing = self.missing
        if self.ranges and boot_id not in self.ranges and not is_late:
            self.ranges[boot_id] = [(-1, -1)]  # it began while we listened, so all of it is due
        is_new = self._insert(boot_id, seq)
        if self.missing > missing:
            if now_ms - self.gap_ms >= DAY_MS:
                self.missing_before = missing
            self.gap_ms = now_ms
        return is_new

    def _insert(self, boot_id: str, seq: int) -> bool:
        ranges = self.ranges[boot_id] = self.ranges.pop(boot_id, [])  # the last heard goes last
        at = bisect.bisect(ranges, seq, key=lambda each: each[0])
        if at and seq <= ranges[at - 1][1]:
            return False
        first = last = seq
        if at < len(ranges) and ranges[at][0] == seq + 1:
            last = ranges.pop(at)[1]
        if at and ranges[at - 1][1] == seq - 1:
            first = ranges.pop(at := at - 1)[0]
        ranges.insert(at, (first, last))
        if len(ranges) > MOST_RANGES:
            self.given_up += _between(ranges[:2])
            ranges[:2] = [(ranges[0][0], ranges[1][1])]
        if len(self.ranges) > MOST_RUNS:
            self.given_up += _between(self.ranges.pop(next(iter(self.ranges))))
        self.count += 1
        return True


def _between(ranges: list[tuple[int, int]]) -> int:
    return sum(after[0] - before[1] - 1 for before, after in pairwise(ranges))
