"""Which rows hold some of the same samples."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from edge.machine import Machine
from edge.recordings.channels import find_feeds
from edge.recordings.formats import open_recording
from edge.recordings.manifest import Row


def overlapping(
    rows: Iterable[Row], others: Iterable[Row], machine: Machine
) -> Iterator[tuple[Row, Row]]:
    by_file = defaultdict(list)
    for other in others:
        by_file[other.path.resolve()].append(other)
    for row in rows:
        for other in by_file[row.path.resolve()]:
            if _share_time(row, other) and _share_a_channel(row, other, machine):
                yield row, other


def _share_time(row: Row, other: Row) -> bool:
    start_s = max(row.start_s or 0, other.start_s or 0)
    return start_s < min(row.end_s or math.inf, other.end_s or math.inf)


def _share_a_channel(row: Row, other: Row, machine: Machine) -> bool:
    """One channel may be picked by its name, by its number or by an empty cell."""
    if row.channels == other.channels:
        return True
    channels = open_recording(row.path).channels
    own, others = ({f.index for f in find_feeds(each, channels, machine)} for each in (row, other))
    return bool(own & others)
