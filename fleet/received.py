"""Which of an agent's messages have come, so that none counts twice and a loss shows."""

import bisect
from itertools import pairwise

from pydantic import BaseModel

MOST_RUNS = 10
MOST_RANGES = 50


class ReceivedSeqs(BaseModel):
    ranges: dict[str, list[tuple[int, int]]] = {}  # first and last `seq`, by `boot_id`
    count: int = 0
    given_up: int = 0  # missing from gaps that are no longer listed

    @property
    def missing(self) -> int:
        return self.given_up + sum(map(_between, self.ranges.values()))

    def add(self, boot_id: str, seq: int) -> bool:
        """False if it has come before."""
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
