"""A YAML file as plain data, with the line of each key. Errors never quote the file's values.

Every scalar is text, so 007, 1.10 and "no" stay as typed until a field's type gives them meaning.
"""

import re
from itertools import accumulate
from pathlib import Path
from typing import Any

import yaml

from edge.errors import InputError

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_VALUES = 20_000  # with every alias written out

Keys = tuple[str | int, ...]

# LibYAML takes a tab after a colon, which people type and the pure parser refuses.
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# The parser's own words may quote a password, so a slip is told by what its line holds.
_SLIPS = {
    rb"^ *\t": "it is indented with a tab. Use spaces",
    rb"^```": "``` is left from pasted Markdown. Remove those lines",
    rb"\xc2\xa0": "it holds a no-break space, as pasted text may. Type the spaces again",
    rb'"[^"]*\\': "a backslash stands in double quotes. Use single quotes, or /",
    rb": +[*&@`%]": "a value starts with one of * & @ ` %. If it is text, quote it",
    rb"": "check the indentation, the space after each colon, and that brackets and quotes close",
}


def read_yaml(path: Path) -> tuple[Any, dict[Keys, int]]:
    """The data, and the line that each run of keys leads to."""
    lines: dict[Keys, int] = {}

    def refuse(node: Any, cause_and_fix: str) -> InputError:
        return InputError(f"{path}, line {node.start_mark.line + 1}: {cause_and_fix}.")

    def plain(node: yaml.Node, keys: Keys, key_node: yaml.Node) -> Any:
        lines[keys] = key_node.start_mark.line + 1
        if len(keys) > MAX_DEPTH or len(lines) > MAX_VALUES:
            limits = f"{MAX_VALUES} values, nested {MAX_DEPTH} deep"
            raise refuse(node, f"with its aliases, the file is over the limit of {limits}. Cut it")
        if not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool|seq|map)", node.tag):
            raise refuse(node, "! starts a tag, and tags are not read. If it is text, quote it")
        if isinstance(node, yaml.SequenceNode):
            return [plain(each, (*keys, n), each) for n, each in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            if not node.style and re.fullmatch(
                r"[\u2018\u201c\u201e].*[\u2019-\u201d]", node.value
            ):
                raise refuse(node, "a value stands in curly quotes. Type straight ones")
            return node.value if node.style or node.value.lower() not in ("", "~", "null") else None
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise refuse(key, "a key must be plain text. Check the brackets")
            if key.value in own:
                first = lines[*keys, key.value]
                raise refuse(key, f"`{shown_key(key.value)}` was given on line {first}. Keep one")
            own[key.value] = plain(value, (*keys, key.value), key)
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise refuse(node, "<< takes the alias of a set of keys. Correct it")
            own |= {key: value for key, value in other.items() if key not in own}
        return own

    roots = [root for root in _documents(path) if root.value != ""]
    if not roots:
        raise InputError(f"{path}: the file is empty. Write its settings in it.")
    if len(roots) > 1:
        raise refuse(roots[1], "a second document starts. Remove the --- above it")
    return plain(roots[0], (), roots[0]), lines


def shown_key(key: str) -> str:
    """A slip of punctuation can make a password part of a key, so only its first word is shown."""
    return re.sub(r"(?is)(pass(?:word|wd)?|pwd).*|[^\w-].*", r"\1", key)[:60]


def _documents(path: Path) -> list[yaml.Node]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: it is over 1 MiB, a YAML file's limit. Check the path.")
        # LibYAML composes by recursion in C, which deep nesting would crash.
        if MAX_DEPTH + 1 in accumulate(
            isinstance(each, yaml.CollectionStartEvent) - isinstance(each, yaml.CollectionEndEvent)
            for each in yaml.parse(content, _Loader)
        ):
            raise InputError(f"{path}: its nesting is over the limit of {MAX_DEPTH}. Flatten it.")
        return list(yaml.compose_all(content, _Loader))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position)
        cause = "it holds a character that is not UTF-8 text. Save the file as plain text in UTF-8"
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        # A parser often notices a slip one line late.
        near = b"\n".join(content.splitlines()[max(line - 1, 0) : line + 1])
        slip = next(text for sign, text in _SLIPS.items() if re.search(sign, near, re.MULTILINE))
        start = error.context_mark.line if error.context_mark else line
        cause = f"not valid YAML{f' from line {start + 1} to here' * (start < line)}: {slip}"
    raise InputError(f"{path}, line {line + 1}: {cause}.")
