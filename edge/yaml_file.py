"""A YAML file as plain data, with the line of each key. Errors never quote the file's text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from edge.errors import InputError

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_VALUES = 20_000  # with every alias written out

# LibYAML takes a tab after a colon, which people type and the pure parser refuses.
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Node:
    line: int
    value: Any  # a scalar, a list of Nodes, or a dict of them

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def child(self, key: str | int) -> "Node | None":
        children = dict(enumerate(self.value)) if isinstance(self.value, list) else self.value
        return children.get(key) if isinstance(children, dict) else None


def read_yaml(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: it is over 1 MiB, the limit for a YAML file. Check the path.")
    try:
        return _Builder(path, yaml.parse(content, _Loader)).document()
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_syntax_problem(error, content)}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise InputError(
            f"{path}, line {line}: it holds a character that is not UTF-8 text. "
            "Save the file as plain text in UTF-8."
        ) from None


def _syntax_problem(error: yaml.MarkedYAMLError, content: bytes) -> str:
    line, start = (mark.line if mark else 0 for mark in (error.problem_mark, error.context_mark))
    text = b"".join(content.splitlines()[line : line + 1])
    # The pure parser quotes what it found, which may be part of a password.
    cause = re.sub(r",? (but )?(found|got) ['\"].*|['\"].['\"] (?=that)", "", error.problem or "")
    fix = "Check the indentation, the space after each colon, and that brackets and quotes close"
    if re.match(rb" *\t", text):
        cause, fix = "it is indented with a tab", "Use spaces"
    elif b"\xc2\xa0" in b"".join(content.splitlines()[max(line - 1, 0) : line + 1]):
        cause = "this line or the one above holds a no-break space, as pasted text may"
        fix = "Type the spaces again"
    elif "escape" in cause or "hex" in cause:
        cause, fix = "a backslash stands in double quotes", "Use single quotes, or /"
    elif error.context_mark and start < line:
        cause += f", in the part that starts on line {start + 1}"
    return f"line {line + 1}: not valid YAML: {cause}. {fix}."


class _Builder:
    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._values = 0

    def document(self) -> Node:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        roots = (self._node(next(self._events), 0) for _ in starts)
        filled = [root for root in roots if root.value is not None]
        if not filled:
            raise InputError(f"{self._path}: the file is empty. Write its settings in it.")
        if len(filled) > 1:
            raise self._error(filled[1].line, "a second document starts. Remove the --- above it")
        return filled[0]

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(line, "* refers to no anchor above. If it is text, quote it")
            node, values = self._anchors[str(event.anchor)]
            self._count(line, values, depth + _depth(node))
            return Node(line, node.value)
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool)", event.tag):
            raise self._error(
                line, "! starts a tag, and tags are not read. If it is text, quote it"
            )
        values_before = self._values
        self._count(line, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(line, self._scalar(event, line))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(line, [self._node(each, depth + 1) for each in self._until_end()])
        else:
            node = Node(line, self._mapping(depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - values_before
        return node

    def _mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for event in self._until_end():
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(line, "a key must be plain text. Check the brackets")
            key = event.value
            if key in own:
                raise self._error(line, f"`{key}` was given on line {own[key].line}. Keep one")
            own[key] = Node(line, self._node(next(self._events), depth).value)
        merged = own.pop("<<", Node(0, []))
        for other in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(other.value, dict):
                raise self._error(other.line, "<< takes the alias of a set of keys. Correct it")
            own = own | {key: node for key, node in other.value.items() if key not in own}
        return own

    def _scalar(self, event: Any, line: int) -> object:
        """A number only if nothing is lost by it: 007, 1.10, 1:30 and "no" stay as typed.

        The field's own type then decides what such text means.
        """
        text: str = event.value
        if event.style or event.tag:
            return text
        if re.fullmatch(r"[\u2018\u201c\u201e].*[\u2019\u201c\u201d]", text):
            raise self._error(line, "a value stands in curly quotes. Type straight ones")
        if re.fullmatch(r"0|-?[1-9]\d{0,17}", text, re.ASCII):
            return int(text)
        if re.fullmatch(r"-?\d+\.\d+", text) and str(float(text)) == text:
            return float(text)
        return {"true": True, "false": False, "null": None, "~": None, "": None}.get(
            text.lower(), text
        )

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, line: int, values: int, depth: int) -> None:
        self._values += values
        if depth > MAX_DEPTH:
            raise self._error(line, f"nesting is over the limit of {MAX_DEPTH}. Flatten it")
        if self._values > MAX_VALUES:
            raise self._error(
                line, f"with its aliases, the file is over the limit of {MAX_VALUES} values. Cut it"
            )

    def _error(self, line: int, cause_and_fix: str) -> InputError:
        return InputError(f"{self._path}, line {line}: {cause_and_fix}.")


def _depth(node: Node) -> int:
    children = list(node.value.values()) if isinstance(node.value, dict) else node.value
    return 1 + max(map(_depth, children), default=0) if isinstance(children, list) else 0
