"""The components as metrics of the node, where their held states outlive the device."""

from collections.abc import Iterator
from enum import Enum

from edge.messages.component_message import LEVEL_FIELDS, READING_FIELDS, VERDICT_FIELDS, is_due
from edge.messages.fields import Message, MessageField
from edge.messages.names import as_caseless_levels
from edge.messages.sparkplug.metrics import birth_metrics, changed_metrics
from edge.messages.sparkplug.payload import Metric

FOLDER = "Components"


class Detail(Enum):
    """How much a birth has room for, the most first. The value is what it leaves out."""

    ALL = "nothing"
    VERDICTS = "the components' levels"
    NONE = "the components"


class ComponentMetrics:
    def __init__(self) -> None:
        self._latest: dict[str, Message] = {}  # by folder
        self._sent: dict[str, Message] = {}
        self._declared: dict[str, list[MessageField]] = {}
        self.detail = Detail.ALL

    def update(self, messages: list[Message]) -> None:
        levels = as_caseless_levels([each["name"] for each in messages])
        self._latest = {f"{FOLDER}/{n}": each for n, each in zip(levels, messages, strict=True)}

    @property
    def is_empty(self) -> bool:
        return not self._latest

    @property
    def needs_birth(self) -> bool:
        """Levels that are merely missing, as in a sensor fault, turn null instead."""
        return self._latest.keys() != self._declared.keys() or any(
            not self._values(folder, message).keys() <= {f.name for f in self._declared[folder]}
            for folder, message in self._latest.items()
        )

    def birth(self, detail: Detail, ts_ms: int) -> list[Metric]:
        self.detail, self._sent, metrics = detail, dict(self._latest), []
        self._declared = {}
        for folder, message in self._latest.items():
            self._declared[folder] = fields = [field for field, _ in self._flat(folder, message)]
            metrics += birth_metrics(fields, self._values(folder, message), ts_ms)
        return metrics

    def take_changes(self, is_last: bool) -> list[Metric]:
        """Those that are due, with their window's time."""
        metrics = []
        for folder, message in self._latest.items():
            if is_due(message, self._sent[folder], is_last):
                fields = self._declared[folder]
                nulls = dict.fromkeys(field.name for field in fields)
                before = nulls | self._values(folder, self._sent[folder])
                now = self._values(folder, message)
                metrics += changed_metrics(fields, now, before, message["ts"])
                self._sent[folder] = message
        return metrics

    def _values(self, folder: str, message: Message) -> Message:
        return {field.name: value for field, value in self._flat(folder, message)}

    def _flat(self, folder: str, message: Message) -> Iterator[tuple[MessageField, object]]:
        """With no meanings, which would swell a birth."""
        if self.detail is not Detail.NONE:
            for field in (*VERDICT_FIELDS, *READING_FIELDS):
                yield field._replace(name=f"{folder}/{field.name}", meaning=""), message[field.name]
        if self.detail is Detail.ALL:
            signals = as_caseless_levels([each["signal"] for each in message["levels"]])
            for signal, levels in zip(signals, message["levels"], strict=True):
                for field in (each for each in LEVEL_FIELDS if each.nullable):
                    name = f"{folder}/levels/{signal}/{field.name}"
                    unit = levels["unit"] if field.name == "rms" else field.unit
                    yield field._replace(name=name, meaning="", unit=unit), levels[field.name]
