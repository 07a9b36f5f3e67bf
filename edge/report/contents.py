"""All that a report shows, as plain data."""

from dataclasses import dataclass, field

from edge.machine import Machine
from edge.storage.history.capture import Capture, Spectra
from edge.storage.history.events import Event
from edge.storage.history.levels import Levels
from edge.storage.history.status import Status


@dataclass(frozen=True, eq=False)
class Detail:
    """One moment's plots."""

    title: str
    capture: Capture
    is_dated: bool = True
    is_open: bool = False  # shown, and printed, without a click


@dataclass
class Verdict:
    """Of one recording."""

    file: str
    status: Status
    is_dated: bool
    detail: Detail | None = None


@dataclass
class Contents:
    machine: Machine
    source: str  # a sentence: what was judged, against what
    most_bytes: float  # details that would make the page larger are left out
    present: Status | None = None
    is_dated: bool = True  # the times of `present` are real ones
    notes: list[str] = field(default_factory=list)  # what a reader must know before trusting it
    verdicts: list[Verdict] = field(default_factory=list)
    levels: list[Levels] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    spectra: list[Spectra] = field(default_factory=list)
    details: list[Detail] = field(default_factory=list)  # the most wanted first
