"""Users' YAML files, checked against pydantic models. No message repeats a value from a file."""

import os
import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from edge.errors import InputError
from edge.yaml_file import Node, read_yaml

_PROBLEMS_SHOWN = 8
_KEYS = "it should hold keys and values, as `key: value` with a space after the colon"
_NUMBER = "it should be a plain number, with a decimal point and no unit or thousands separator"
_LIST = "it should be a list, with a dash before each entry"
_WORDING = {
    **dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), _KEYS),
    **dict.fromkeys(("float_parsing", "float_type"), _NUMBER),
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "it should be a whole number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "it should be true or false"),
    **dict.fromkeys(("tuple_type", "list_type"), _LIST),
    "string_type": "it should be text; put it in quotes",
    "path_type": "it should be a path",
    "string_pattern_mismatch": "it is empty or holds a character that is not allowed ({pattern})",
    "too_short": "it should have at least {min_length} entry",
    "union_tag_invalid": "{discriminator} should be one of {expected_tags}",
    "union_tag_not_found": "{discriminator} is missing; add it",
}


class Settings(BaseModel):
    """Base of all that users write: a misspelt key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        validate_default=True,
    )


def _beside_the_file(path: object, info: ValidationInfo) -> object:
    if isinstance(path, bool) or not isinstance(path, str | int | float | Path):
        return path
    text = str(path).replace("\\", "/")
    if not text or not text.isprintable():
        raise ValueError("it should be a path; write a backslash as / or in single quotes")
    return (info.context or Path()) / os.path.expanduser(text)  # noqa: PTH111 (Path's may raise)


FilePath = Annotated[Path, BeforeValidator(_beside_the_file)]
"""A path that is relative to the YAML file that holds it, as is a relative default."""

SettingsT = TypeVar("SettingsT", bound=Settings)


def load_settings(path: Path, kind: type[SettingsT]) -> SettingsT:
    root = read_yaml(path)
    while True:
        try:
            return kind.model_validate(root.plain(), context=path.parent)
        except ValidationError as error:
            errors = error.errors()
        if not [each for each in errors if _mend(root, each)]:
            raise InputError(_report(path, root, kind, errors))


def _find(root: Node, error: ErrorDetails) -> tuple[Node, list[str]]:
    """The node that an error is about, and the keys that lead to it."""
    node, keys = root, []
    for part in error["loc"]:  # it also names the branches of unions, which are not in the file
        if child := node.child(part):
            node = child
            keys.append(f"entry {part + 1}" if isinstance(part, int) else part)
    return node, keys


def _simplified(text: object) -> str:
    return re.sub(r"[\s^_-]", "", unicodedata.normalize("NFKC", str(text)).casefold())


def _mend(root: Node, error: ErrorDetails) -> bool:
    """Corrects what can mean only one thing: "Vibration", "m/s²", a section with nothing in it."""
    node, _ = _find(root, error)
    context = error.get("ctx", {})
    if error["type"] == "model_type" and node.value is None:
        node.value = {}
        return True
    if error["type"] == "union_tag_invalid":
        node = node.child(context["discriminator"].strip("'")) or node
    choices = re.findall(r"'([^']+)'", context.get("expected", context.get("expected_tags", "")))
    alike = [choice for choice in choices if _simplified(choice) == _simplified(node.value)]
    if isinstance(node.value, str) and len(alike) == 1 and node.value != alike[0]:
        node.value = alike[0]
        return True
    return False


def _report(path: Path, root: Node, kind: type[Settings], errors: list[ErrorDetails]) -> str:
    guesses = {e["loc"]: _guess(kind, e) for e in errors if e["type"] == "extra_forbidden"}
    problems: dict[tuple[int, str], None] = {}
    for error in errors:
        node, keys = _find(root, error)
        *section, key = error["loc"] or ("",)
        if any(_follows_from(error, other, guesses.get(other["loc"])) for other in errors):
            continue
        if error["type"] == "extra_forbidden":
            keys, cause = keys[:-1], _unknown_key(str(key), node, guesses[error["loc"]])
            if cause.startswith("unknown") and not guesses[error["loc"]]:
                cause += f"; the keys here are {', '.join(_known_keys(kind, section))}"
        elif error["type"] == "missing":
            cause = f"`{key}` is missing; add it"
        elif node.value is None:
            cause = "it has no value; give one, or remove the line"
        else:
            cause = _wording(error)
        cause = f"`{' > '.join(keys)}`: {cause}" if keys else cause
        problems[node.line, cause if cause.endswith((".", "?")) else f"{cause}."] = None
    lines = [f"{path}, line {line}: {cause}" for line, cause in sorted(problems)]
    more = len(lines) - _PROBLEMS_SHOWN
    return "\n".join(lines[:_PROBLEMS_SHOWN] + [f"And {more} more."] * (more > 0))


def _wording(error: ErrorDetails) -> str:
    if wording := _WORDING.get(error["type"]):
        return wording.format(**error.get("ctx", {}))
    return re.sub(r"^(Input|String) ", "it ", error["msg"].removeprefix("Value error, "))


def _follows_from(error: ErrorDetails, other: ErrorDetails, guess: str | None) -> bool:
    """A misspelt key is also a missing one, and a list whose one entry is bad is also empty."""
    if error["type"] == "too_short":
        return other is not error and other["loc"][: len(error["loc"])] == error["loc"]
    return error["type"] == "missing" and error["loc"] == (*other["loc"][:-1], guess)


def _unknown_key(key: str, node: Node, guess: str | None) -> str:
    # A slip of punctuation turns a value, perhaps a password, into a key or part of one.
    if node.value is None and not guess:
        return "there is a key with no value; quote text that holds a comma, and write 1,5 as 1.5"
    if (guess and re.search(r"[:=]", key)) or (node.value is None and " " in key):
        return f"write `{guess}: ` with a colon and a space before its value"
    if "\xa0" in key:
        return "a key holds a no-break space, as pasted text may; type its spaces again"
    shown = re.split(r"[:=]", key)[0][:60]
    return f"unknown key `{shown}`" + (f". Did you mean `{guess}`?" if guess else "")


def _guess(kind: type[Settings], error: ErrorDetails) -> str | None:
    *section, key = error["loc"]
    typed = _simplified(re.split(r"[:=]", str(key))[0])
    known = {_simplified(each): each for each in _known_keys(kind, section) if each != key}
    near = get_close_matches(typed, known, n=1, cutoff=0.65)
    near += [each for each in known if len(typed) > 2 and typed in each]
    return known[near[0]] if near else None


def _known_keys(kind: type[BaseModel], section: list[str | int]) -> list[str]:
    models = [kind]
    for part in section:
        inner = [_fields(model)[part] for model in models if part in _fields(model)]
        tagged = [m for m in models if any(part in get_args(a) for a in _fields(m).values())]
        models = [model for each in inner for model in _models_in(each)] or tagged or models
    return list(dict.fromkeys(str(key) for model in models for key in _fields(model)))


def _fields(model: type[BaseModel]) -> dict[str | int, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
