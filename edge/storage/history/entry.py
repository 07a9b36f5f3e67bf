"""What all entries of a history share."""

from edge.diagnosis.stored import Stored


class Entry(Stored):
    ts_ms: int  # UTC
    clock_synced: bool = True  # False if that was read from a clock that was never set
