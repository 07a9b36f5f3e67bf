"""The baseline and the alarm state as the store holds them, and what answers do to them."""

import itertools
import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import Field, RootModel

from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.stored import Stored
from edge.diagnosis.verdict.memory import Memory
from edge.diagnosis.wording.reasons import joined
from edge.errors import InputError
from edge.messages.command import AcceptCommand, AnswerCommand, Command, ResetCommand
from edge.messages.event import Event, event_of
from edge.storage.folder import set_others_aside, take_back
from edge.storage.migrations import BASELINE, RECORD
from edge.storage.store import Store, Unreadable

log = logging.getLogger(__name__)

ANSWERS_KEPT = 20
REQUEST = "request-"  # begins the name of a command that waits for the agent


class Record(Stored):
    """All that is stored beside the baseline."""

    agent_id: str | None = None  # whose folder this is; the first agent to find none takes it
    memory: Memory = Field(default_factory=Memory)
    is_accepted: bool = False  # since `accept`, its own baseline serves in place of a model's
    set_aside: str | None = None  # what was moved out of use, and why
    replaced: str | None = None  # the archived baseline that was the last of a healthy machine
    louder_db: float | None = None  # a new bearing against that one
    bearing: str | None = None
    answers: list[Event] = Field(default_factory=list)  # the last few, which the history copies

    def answers_after(self, command_id: str | None) -> list[Event]:
        ids = [each.command_id for each in self.answers]
        return self.answers[ids.index(command_id) + 1 :] if command_id in ids else self.answers


class SavedState:
    """Nothing is written before `save`, which writes every change in one transaction."""

    def __init__(self, folder: Path, agent_id: str) -> None:
        self.store, self._agent_id = Store(folder), agent_id
        self.record = Record(agent_id=agent_id)
        self.baseline: Baseline | None = None
        self.is_lost = False  # there was a baseline, but it cannot be read
        self.is_found = False  # the folder held a state, this agent's or another's
        self._owner: str | None = None  # as the store names it
        self._changes: dict[str, object] = {}
        self._digests: dict[str, int] = {}

    @classmethod
    def load(cls, folder: Path, agent_id: str) -> Self:
        """Raises OSError or NewerFormat."""
        state, record = cls(folder, agent_id), None
        try:
            state.baseline = state.store.get(BASELINE, Baseline)
        except Unreadable:
            state.is_lost = True
        with suppress(Unreadable):
            record = state.store.get(RECORD, Record)
        state.is_found = bool(record or state.baseline or state.is_lost)
        state.record = record or state.record
        if state.baseline and not record:  # an alarm may have been lost
            state.baseline.trust = state.baseline.trust.once_lost()
        # The one check of whose state this is. A cloned card brings another motor's.
        state._owner = record.agent_id if record else None
        if state._owner not in (None, agent_id):
            state._take_over()
        state.record.agent_id = agent_id
        return state

    @property
    def is_own(self) -> bool:
        return self.is_found and self._owner in (None, self._agent_id)

    def save(self) -> None:
        if is_first := not self._digests:
            self.store.repair()
            set_others_aside(self.store.folder, self._owner, self._agent_id)
            self._owner = self._agent_id  # even if the rest fails, what comes from now on is ours
        items = {RECORD: self.record} | ({BASELINE: self.baseline} if self.baseline else {})
        digests = {name: hash(each.model_dump_json()) for name, each in items.items()}
        changed = {n: each for n, each in items.items() if digests[n] != self._digests.get(n)}
        if changed or self._changes:
            self.store.put(self._changes | changed)
        if is_first:
            take_back(self.store.folder, self._agent_id)
        self._changes, self._digests = {}, digests

    def healthy_baseline(self) -> Baseline | None:
        """The last one before `reset` or `accept`."""
        name = self.record.replaced or ""
        unsaved = self._changes.get(name)
        return unsaved if isinstance(unsaved, Baseline) else self.store.recall(name, Baseline)

    def drop_baseline(self, why: str) -> None:
        self.is_lost |= bool(self.baseline and self.baseline.trust.is_lost)
        if name := self._archive():
            self.record.set_aside = f"{name}: {why}"

    def checked(self, answer: AnswerCommand) -> AnswerCommand:
        """As it will be carried out. Raises InputError if it does not fit the state."""
        names = list(self.record.memory.every_alarm)
        if isinstance(answer, AcceptCommand):
            if not self.record.memory.has_verdict:
                raise InputError(
                    "there is no verdict to accept yet. "
                    "Let the agent judge the running machine first."
                )
            return answer
        if answer.component not in (None, *names):
            known = ", ".join(names) or "none"
            raise InputError(f"--component {answer.component}: the agent has {known}.")
        # Naming a bearing of the machine file must never clear another's alarm.
        named = answer.bearing if answer.bearing in names else None
        return answer.model_copy(update={"component": answer.component or named})

    def accept(self, command: AcceptCommand, present: Baseline) -> None:
        """`present` is the baseline in use, which may be a model's."""
        record, date = self.record, datetime.fromtimestamp(command.ts / 1000, UTC)
        is_doubtful = record.memory.accepted or record.memory.before_reset
        baseline = record.memory.accept(present, f"{date:%Y-%m-%d}", command.note)
        if not baseline.bands:
            self.baseline = present
            archive = self._archive()
            record.replaced = record.replaced if is_doubtful else archive or record.replaced
        self.baseline, self.is_lost, record.is_accepted = baseline, False, True
        self._note(command, command.note)

    def reset(self, command: ResetCommand) -> None:
        old, kept = self.record, self.healthy_baseline() if self.record.memory.accepted else None
        kept = kept or self.baseline
        self._start_afresh(command.component)
        self.record.bearing, self.record.answers = command.bearing, old.answers
        # Where another component stays in warning, it needs the baseline of its health.
        if self.record.memory.is_raised and kept and not kept.holds_damage:
            self.baseline = kept
        is_renewal = command.bearing and command.bearing != command.component
        self._note(
            command, joined(f"new bearing {command.bearing}" if is_renewal else "", command.note)
        )

    def _take_over(self) -> None:
        self._start_afresh(None)
        self.record.set_aside = f"the baseline and the alarm state: they belong to {self._owner}"
        # It may be the same motor under a new name, whose damage must not be learned.
        if not self.record.memory.before_reset:
            self.record.replaced = None
        self._changes |= {"unset_kept": None, "maintenance": None}

    def _start_afresh(self, component: str | None) -> None:
        """After `accept`, or a reset not yet cleared, the present baseline may hold damage."""
        old = self.record
        self._changes[self._unused("old-alarm-")] = old
        self._changes |= {n: None for n, c in requests(self.store).items() if c.command == "accept"}
        archive, is_doubtful = self._archive(), old.memory.accepted or old.memory.before_reset
        replaced = old.replaced if is_doubtful else archive or old.replaced
        memory, self.is_lost = old.memory.after_reset(component), False
        self.record = Record(agent_id=self._agent_id, memory=memory, replaced=replaced)

    def _archive(self) -> str | None:
        """Moves the baseline out of use, and gives its new name if it holds anything."""
        baseline, self.baseline, self._changes[BASELINE] = self.baseline, None, None
        if not (baseline and baseline.bands):
            return None
        self._changes[name := self._unused("old-baseline-")] = baseline
        return name

    def _unused(self, prefix: str) -> str:
        used = {*self.store.names(prefix), *self._changes}
        return next(name for n in itertools.count(1) if (name := f"{prefix}{n}") not in used)

    def _note(self, command: AnswerCommand, note: str) -> None:
        event = event_of(command, command.ts).model_copy(update={"note": note})
        self.record.answers = [*self.record.answers, event][-ANSWERS_KEPT:]
        self._changes |= {n: None for n, c in requests(self.store).items() if c.id == command.id}


def requests(store: Store) -> dict[str, Command]:
    """The commands that were given on this computer and wait for the agent, oldest first."""
    found = {name: store.recall(name, RootModel[Command]) for name in store.names(REQUEST)}
    return {name: each.root for name, each in found.items() if each}
