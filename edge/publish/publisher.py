"""The agent's side of publishing. No call waits on the network unless its name says so."""

import dataclasses
import itertools
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from edge.messages.component_health import ComponentHealth
from edge.messages.component_message import component_message
from edge.messages.event import event_message
from edge.messages.fields import Message, health_message
from edge.messages.health import Health
from edge.mqtt.config import MqttConfig
from edge.mqtt.credentials import check_credentials
from edge.mqtt.reconnector import Reconnector
from edge.publish.evidence_delivery import EvidenceSource
from edge.publish.id_conflict import IdConflict
from edge.publish.inbox import Inbox
from edge.publish.interval import Interval
from edge.publish.json_session import JsonSession
from edge.publish.outbox import Outbox
from edge.publish.sender import Sender
from edge.publish.session import Handler, Session
from edge.publish.stamps import for_waiting
from edge.storage.clock import Clock
from edge.window import DeviceStatus

STOP_TIMEOUT_S = 2.0


class _Intake(NamedTuple):
    """What one window gives."""

    health: Message
    components: list[Message]
    events: list[Message]
    evidence: EvidenceSource | None
    is_due: bool


def needing_attention(health: Health, notice: str | None) -> Health:
    """A worse status stands."""
    return dataclasses.replace(
        health,
        reason="; ".join(filter(None, (health.reason, notice))),
        device_status=health.device_status or DeviceStatus.MAINTENANCE_REQUIRED,
    )


class Publisher:
    def __init__(
        self,
        config: MqttConfig,
        agent_id: str,
        state_dir: Path,
        subscriptions: Mapping[str, Handler] | None = None,
        commands: Collection[str] = (),
    ) -> None:
        """Raises InputError if the password or a certificate cannot be read."""
        check_credentials(config)
        self.boot_id = uuid.uuid4().hex[:16]
        self._config, self._agent_id, self._state_dir = config, agent_id, state_dir
        self.inbox = Inbox(commands, self.boot_id)
        self.clock = Clock(state_dir)
        self._conflict = IdConflict(agent_id, config.client_id_of(agent_id), self.boot_id)
        self._subscriptions = subscriptions or {}
        self._event_numbers = itertools.count()
        self._seq, self._interval = 0, Interval(config.interval_s)
        self._thread = threading.Thread(target=self._run, name="publisher", daemon=True)
        # Set by the agent's thread
        self._intake: deque[_Intake] = deque()
        self._info: dict[str, Any] = {}
        self._stop_by: float | None = None
        # Set by the publishing thread
        self._progress = threading.Condition()
        self._connected = self._outbox_has_problem = False
        self._delivered = -1  # the count of our messages when the outbox was last empty

    def __enter__(self) -> Self:
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_reader.setblocking(False)
        self._wake_writer.setblocking(False)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Sends what is live, says goodbye and saves the rest, within about three seconds."""
        self._stop_by = time.monotonic() + STOP_TIMEOUT_S
        self._wake()
        self._thread.join()
        self._wake_reader.close()
        self._wake_writer.close()

    def publish(
        self,
        health: Health,
        ts_ms: int,
        components: Sequence[ComponentHealth] = (),
        events: Sequence[Message] = (),
        evidence: EvidenceSource | None = None,
    ) -> None:
        """With no components, what the broker retains of them is left as it is."""
        if not self._thread.is_alive():  # better a restart than a silent agent
            raise RuntimeError("the publishing thread is not running")
        if (id_problem := self._conflict.problem) or self._outbox_has_problem:
            health = needing_attention(health, id_problem)
        message = health_message(
            health,
            agent_id=self._agent_id,
            boot_id=self.boot_id,
            seq=self._seq,
            ts=ts_ms,
            clock_synced=self.clock.is_set,
        )
        if is_due := bool(events) or self._interval.is_due(message):
            self._interval.note_sent(message)
            self._seq += 1
        parts = [component_message(each, message) for each in components]
        told = [event_message(each, message, next(self._event_numbers)) for each in events]
        self._intake.append(_Intake(message, parts, told, evidence, is_due))
        self._wake()

    def set_info(self, info: dict[str, Any]) -> None:
        """Replaces the agent's part of `info`, which goes out when it has changed."""
        self._info = dict(info)

    def status(self) -> dict[str, object]:
        """For `check`, which may be unable to ask the broker."""
        problem = self._conflict.problem
        return {"boot_id": self.boot_id, "is_connected": self._connected, "id_problem": problem}

    def wait_until_connected(self, timeout_s: float) -> bool:
        with self._progress:
            return self._progress.wait_for(lambda: self._connected, timeout_s)

    def wait_until_delivered(self, timeout_s: float) -> bool:
        """True once the broker has every message, those of earlier runs included."""
        with self._progress:
            return self._progress.wait_for(lambda: self._delivered == self._seq, timeout_s)

    def _wake(self) -> None:
        with suppress(OSError):  # full, so it will wake; or closed, so it has stopped
            self._wake_writer.send(b".")

    def _run(self) -> None:
        config = self._config
        session = self._new_session()
        reconnector = Reconnector(
            config, config.client_id_of(self._agent_id), session.will, self._wake
        )
        with (
            closing(Outbox(self._state_dir, self._agent_id, config.outbox_days)) as outbox,
            closing(
                Sender(
                    config,
                    outbox,
                    session,
                    reconnector,
                    self._subscriptions,
                    self.clock,
                    self._conflict,
                    self.inbox,
                )
            ) as sender,
        ):
            accepted = 0
            while True:
                stop_by = self._stop_by  # read first, so that the intake is then complete
                with suppress(BlockingIOError):
                    self._wake_reader.recv(4096)
                waiting = len(self._intake)
                self.clock.update()  # after those were stamped, so that it knows of any step
                for _ in range(waiting):
                    accepted += self._hand_over(self._intake.popleft(), sender, session)
                sender.agent_info = {"boot_id": self.boot_id} | self._info
                outbox.maintain()
                with self._progress:
                    self._connected = sender.is_connected
                    self._outbox_has_problem = outbox.problem is not None
                    if outbox.depth == 0:
                        self._delivered = accepted
                    self._progress.notify_all()
                if stop_by and (time.monotonic() > stop_by or not sender.has_live_to_send):
                    return
                sender.step(self._wake_reader)

    def _hand_over(self, window: _Intake, sender: Sender, session: Session) -> bool:
        """True if its health message is to go out."""
        health, *rest = for_waiting([window.health, *window.events, *window.components], self.clock)
        sender.set_components(rest[len(window.events) :])
        if window.is_due:
            sender.accept(health, rest[: len(window.events)])
        if window.evidence:
            session.evidence.update(window.evidence)
        return window.is_due

    def _new_session(self) -> Session:
        on_command = self.inbox.receive if self.inbox.allowed else None
        arguments = self._config, self._agent_id, self._state_dir, self._conflict, on_command
        if self._config.format == "json":
            return JsonSession(*arguments)
        from edge.publish.sparkplug_session import SparkplugSession

        return SparkplugSession(*arguments)
