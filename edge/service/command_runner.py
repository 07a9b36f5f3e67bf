"""Carries out commands between two windows, and makes an event of each."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import SpallwatchError
from edge.messages.command import (
    AcceptCommand,
    Command,
    FetchCommand,
    Heading,
    MaintenanceCommand,
    ModelCommand,
    ResetCommand,
)
from edge.publish.inbox import Arrival, Inbox
from edge.service.agent_monitor import AgentMonitor
from edge.service.fetcher import Fetcher
from edge.service.model_fallback import ModelFallback
from edge.storage.answering import accept_request, reset_request
from edge.storage.history.events import Event, event_of
from edge.storage.maintenance import MaintenanceTimer
from edge.storage.requests import Answer, Maintenance

LONGEST_REASON = 500
log = logging.getLogger(__name__)


class CommandRunner:
    def __init__(
        self, inbox: Inbox, monitor: AgentMonitor, models: ModelFallback, own_dir: Path
    ) -> None:
        self.maintenance, self.fetcher = MaintenanceTimer(own_dir), Fetcher(own_dir / "kept")
        self._inbox, self._monitor, self._models = inbox, monitor, models
        self._results: list[tuple[Answer, str, str]] = []  # with the result and the reason

    def run(self, ts_ms: int) -> list[Event]:
        """An `accept` or `reset` that is done gives none: the history finds it in the state."""
        if request := self.maintenance.take_request():
            self._begin_maintenance(request)
        for arrival in self._inbox.take():
            with self._refusing(answer := _answer_of(arrival.heading)):
                self._carry_out(arrival, answer)
        for command, job in self.fetcher.finished():
            with self._refusing(answer := _answer_of(command)):
                self._inbox.offer(command.id, files := job.result())
                self._note(answer, "done", f"recordings offered: {len(files) - 1}")
        results, self._results = self._results, []
        events = [
            event_of(answer, ts_ms).model_copy(update={"result": result, "reason": reason})
            for answer, result, reason in results
        ]
        if self.maintenance.end_if_due():
            events.append(Event(ts_ms=ts_ms, kind="agent", what="maintenance ended"))
        return events

    def _carry_out(self, arrival: Arrival, answer: Answer) -> None:
        stored = self._monitor.stored
        match arrival.command:
            case None:
                raise SpallwatchError(arrival.refusal)
            case AcceptCommand():
                stored.obey(accept_request(stored.record, answer))
            case ResetCommand(bearing=bearing, component=component):
                stored.obey(reset_request(stored.record, answer, bearing, component))
            case MaintenanceCommand(minutes=minutes):
                self._begin_maintenance(Maintenance(minutes=minutes, answer=answer))
            case FetchCommand() as command:
                self.fetcher.begin(command, self._monitor.machine)
            case ModelCommand(sha256=sha256):
                self._models.take_sent(arrival.content, self._monitor)
                self._note(answer, "done", f"the model {sha256[:12]} is in use")

    def _begin_maintenance(self, request: Maintenance) -> None:
        self.maintenance.begin(request)
        reason = f"nothing is judged for {request.minutes:g} min"
        self._note(request.answer, "done", reason if request.minutes else "judging goes on")

    @contextmanager
    def _refusing(self, answer: Answer) -> Iterator[None]:
        try:
            yield
        except SpallwatchError as error:
            self._note(answer, "refused", " ".join(str(error).splitlines()))
        except OSError as error:
            self._note(answer, "refused", f"the agent's disk: {error.strerror}")
        except Exception as error:  # no command may end the watch on the machine
            self._note(answer, "refused", f"it failed: {error!r}")

    def _note(self, answer: Answer, result: str, reason: str) -> None:
        log.info("`%s` from %s: %s: %s", answer.command, answer.sender or "?", result, reason)
        self._results.append((answer, result, reason[:LONGEST_REASON]))


def _answer_of(said: Heading | Command) -> Answer:
    return Answer(command=said.command, id=said.id, sender=said.sender, note=said.note)
