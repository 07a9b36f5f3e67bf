"""All that is stored beside the baseline."""

from pydantic import Field

from edge.diagnosis.stored import Stored
from edge.diagnosis.verdict.memory import Memory
from edge.storage.requests import Answer


class Record(Stored):
    agent_id: str | None = None  # whose state this is; the first agent to find none takes it
    memory: Memory = Field(default_factory=Memory)
    has_baseline: bool = False  # so that the loss of its files is noticed
    was_lost: bool = False  # a baseline could not be read; only `accept` or `reset` clears this
    is_accepted: bool = False  # since `accept`, its own baseline serves in place of a model's
    set_aside: str | None = None  # what was moved out of use, and why
    replaced: str | None = None  # the archive of the last baseline that vouched for health
    louder_db: float | None = None  # a new bearing against that one
    bearing: str | None = None
    answers: list[Answer] = Field(default_factory=list)  # the last few, which the history copies

    def sound_archive(self, of_the_present: str | None) -> str | None:
        """After `accept`, or a reset not yet cleared, the present baseline may hold damage."""
        is_doubtful = self.memory.accepted or self.memory.before_reset
        return self.replaced if is_doubtful or not of_the_present else of_the_present
