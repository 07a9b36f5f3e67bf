"""The sender's end: finds an agent on a broker, gives it commands and awaits their results."""

import base64
import hashlib
import json
import math
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from pydantic import BaseModel

from edge.errors import InputError, SpallwatchError
from edge.messages.command import (
    MOST_MODEL_BYTES,
    PART_BYTES,
    PARTS_PER_S,
    Command,
    FetchCommand,
    Part,
    Reply,
    Wanted,
    part_bytes_within,
)
from edge.messages.sparkplug.metrics import COMMAND
from edge.messages.sparkplug.payload import Metric, encode, now_ms, rebirth_request
from edge.mqtt.config import NAMESPACE, MqttConfig
from edge.mqtt.link import Received
from edge.subscribe.decoder import contents_of
from edge.subscribe.subscriber import Listener

RETAINED_WAIT_S = 1.0
REPEAT_S = 3.0
LEAST_PART_BYTES = 1024
MOST_FILE_BYTES = 64 * 2**20


class Refused(SpallwatchError):
    """The command had no effect."""


class NoAnswer(SpallwatchError):
    exit_code = 75  # EX_TEMPFAIL


def model_keys(content: bytes, file_name: object) -> dict[str, object]:
    """What the `model` command says of its file."""
    if not content.startswith(b"PK"):  # a slip, such as a key file, must not go to the broker
        raise InputError(f"{file_name}: it is not a model file. `spallwatch train` makes one.")
    if len(content) > MOST_MODEL_BYTES:
        raise InputError(
            f"{file_name}: it is over the {MOST_MODEL_BYTES >> 20} MiB that can be sent."
        )
    return {"size_bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}


class RemoteAgent:
    """`name` is an agent's id, or `GROUP/NODE` in Sparkplug. `timeout_s` is for each answer."""

    def __init__(self, mqtt: MqttConfig, name: str, timeout_s: float) -> None:
        self.name, self.info = name, dict[str, Any]()
        self._mqtt, self._timeout_s = mqtt, timeout_s
        group, _, node = name.rpartition("/")
        self._group, self._node = group or mqtt.sparkplug.group, node
        self._is_sparkplug = bool(group) or mqtt.format == "sparkplug"
        leaves = () if self._is_sparkplug else ("info", "status", "event", "reply")
        topics = [mqtt.topic(name, leaf) for leaf in leaves]
        self._listener = Listener(mqtt, f"spallwatch-send-{uuid.uuid4().hex[:6]}", topics)
        self._status: bytes | None = None
        self._command_id = ""
        self._result: dict[str, Any] | None = None
        self._reply: Reply | None = None
        self._part_bytes = PART_BYTES

    def __enter__(self) -> Self:
        try:
            self._find()
        except BaseException:
            self._listener.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    def run(self, command: Command, content: bytes = b"") -> str:
        """Gives its result as a sentence. `content` is a model's. Raises Refused or NoAnswer."""
        allowed = self.info.get("commands")
        if not isinstance(allowed, list) or command.command not in allowed:
            raise Refused(
                f"{self.name} does not take `{command.command}`. Add it to `commands` in that "
                "agent's config, and restart the agent."
            )
        self._command_id, self._result = command.id, None
        now = {"boot_id": str(self.info.get("boot_id")), "ts": now_ms()}
        self._publish(command.model_copy(update=now))
        self._upload(content)
        takes_s = (command.fresh_s or 0) if isinstance(command, FetchCommand) else 0
        if not self._wait(lambda: self._result, self._timeout_s + takes_s):
            raise NoAnswer(
                f"{self.name} gave no result for `{command.command}` in {self._timeout_s:g} s. It "
                "may still have run: look at its events. If not, see to the broker's access list."
            )
        assert self._result
        if self._result.get("result") != "done":
            raise Refused(f"{self.name} refused `{command.command}`: {self._result.get('reason')}")
        said = self._result.get("reason")
        return f"`{command.command}` is done{f': {said}' if said else ''}."

    def download(self, file: int) -> bytes | None:
        """One of those that the last `fetch` offered, by number. None if it is gone."""
        content = bytearray()

        def wanted(size_bytes: int) -> Wanted:
            return Wanted(
                id=self._command_id, file=file, offset=len(content), size_bytes=size_bytes
            )

        def is_answered() -> bool:
            return bool(
                self._reply and (self._reply.file, self._reply.offset) == (file, len(content))
            )

        while len(content) <= MOST_FILE_BYTES:
            self._exchange(wanted, is_answered)
            assert self._reply
            if not self._reply.data:
                return None if self._reply.data is None else bytes(content)
            try:
                content += base64.b64decode(self._reply.data)
            except ValueError:
                break
        raise SpallwatchError(f"{self.name} sent a file that is malformed or too large.")

    def _find(self) -> None:
        """JSON's `info` is retained. A Sparkplug node must be asked to be born again."""
        listener = self._listener
        self._wait(lambda: listener.link or listener.problem, math.inf)
        if not listener.link:
            raise SpallwatchError(listener.problem)
        if not self._is_sparkplug and self._wait(self._is_online, RETAINED_WAIT_S):
            return
        for kind in ("NBIRTH", "NDATA"):
            listener.add_topic(self._node_topic(kind))
        deadline = time.monotonic() + self._timeout_s
        while (left_s := deadline - time.monotonic()) > 0:
            self._send_node(rebirth_request())
            if self._wait(self._is_online, min(REPEAT_S, left_s)):
                return
            if self._status == b"offline":
                raise NoAnswer(f"{self.name} is offline, so nothing was sent.")
        raise NoAnswer(
            f"{self.name} was not found on {self._mqtt.address}, so nothing was sent. "
            "Give its name as `spallwatch watch` shows it."
        )

    def _is_online(self) -> bool:
        return self._status == b"online" and bool(self.info)

    def _upload(self, content: bytes) -> None:
        offset = 0

        def part(size_bytes: int) -> Part:
            data = base64.b64encode(content[offset : offset + size_bytes]).decode()
            return Part(id=self._command_id, offset=offset, data=data)

        def is_answered() -> bool:
            return bool(self._result or (self._reply and self._reply.offset > offset))

        while offset < len(content) and not self._result:
            self._exchange(part, is_answered)
            offset = self._reply.offset if self._reply else offset

    def _exchange(
        self, make: Callable[[int], BaseModel], is_answered: Callable[[], object]
    ) -> None:
        """Repeats it until it is answered, smaller each time, as a broker may hide its limit."""
        self._reply, deadline = None, time.monotonic() + self._timeout_s
        while (left_s := deadline - time.monotonic()) > 0:
            time.sleep(1.2 / PARTS_PER_S)
            if link := self._listener.link:
                room_bytes = link.limits.room_bytes(self._command_topic)
                self._publish(make(min(self._part_bytes, part_bytes_within(room_bytes))))
            if self._wait(is_answered, min(REPEAT_S, left_s)):
                return
            self._part_bytes = max(LEAST_PART_BYTES, self._part_bytes // 2)
        raise NoAnswer(f"the transfer with {self.name} stood still for {self._timeout_s:g} s.")

    def _node_topic(self, kind: str) -> str:
        return f"{NAMESPACE}/{self._group}/{kind}/{self._node}"

    @property
    def _command_topic(self) -> str:
        if self._is_sparkplug:
            return self._node_topic("NCMD")
        return self._mqtt.topic(self.name, "command")

    def _publish(self, message: BaseModel) -> None:
        if self._is_sparkplug:
            self._send_node(encode([Metric(COMMAND, str, message.model_dump_json(), now_ms())]))
        elif link := self._listener.link:
            link.publish(self._command_topic, message.model_dump_json().encode())

    def _send_node(self, payload: bytes) -> None:
        if link := self._listener.link:
            link.publish_unanswered(self._node_topic("NCMD"), payload)

    def _wait(self, is_done: Callable[[], object], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while not is_done():
            if self._command_topic in self._listener.denied:
                raise Refused(f"the broker does not let this user write {self._command_topic}.")
            if time.monotonic() > deadline:
                return False
            for message in self._listener.listen(0.001):
                with suppress(ValueError, TypeError, AttributeError, RecursionError):
                    self._note(message)
        return True

    def _note(self, message: Received) -> None:
        for leaf, payload in contents_of(message):
            if leaf == "status" and not self._is_sparkplug:
                self._status = payload
            elif leaf == "info" and not self._is_online():
                self.info = dict(json.loads(payload))
                if message.topic == self._node_topic("NBIRTH"):
                    self._is_sparkplug, self._status = True, b"online"
            elif leaf == "event":
                event = json.loads(payload)
                if event.get("command_id") == self._command_id and not self._result:
                    self._result = event
            elif leaf == "reply":
                reply = Reply.model_validate_json(payload)
                self._reply = reply if reply.id == self._command_id else self._reply
