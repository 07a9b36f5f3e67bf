"""The options by which a command names a broker and its login."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from edge.config import AgentConfig
from edge.mqtt.config import MqttConfig
from edge.mqtt.credentials import check_credentials
from edge.settings import load_settings, option_error

CONFIG_HELP = "An agent's config, for its broker and login."
# Each overrides the `mqtt` key of its name.
_OPTIONS: dict[str, tuple[Any, str]] = {
    "host": (str, "The broker; localhost by default."),
    "port": (int, "8883 with TLS, else 1883."),
    "tls": (bool, "On for every host but loopback."),
    "ca_file": (Path, "The CA that signed the broker's certificate."),
    "cert_file": (Path, "A client certificate."),
    "key_file": (Path, "That certificate's key."),
    "username": (str, "The login at the broker."),
    "password_file": (Path, "Holds its password, on one line."),
    "topic_prefix": (str, "What precedes the id in JSON topics."),
}


def with_broker_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds them to a command, which passes its context to `broker_settings`."""

    @wraps(command)
    def without_them(**given: object) -> None:
        command(**{key: value for key, value in given.items() if key not in _OPTIONS})

    own = inspect.signature(command)
    added = [
        inspect.Parameter(
            key,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, typer.Option(help=meaning)],
        )
        for key, (kind, meaning) in _OPTIONS.items()
    ]
    signature = own.replace(parameters=[*own.parameters.values(), *added])
    without_them.__signature__ = signature  # type: ignore[attr-defined]
    return without_them


def broker_settings(config: Path | None, context: typer.Context) -> MqttConfig:
    options = {key: context.params[key] for key in _OPTIONS if context.params[key] is not None}
    settings = load_settings(config, AgentConfig).mqtt.model_dump() if config else {}
    if "password_file" in options:
        settings.pop("password_credential", None)
    try:
        mqtt = MqttConfig.model_validate(settings | options)
    except ValidationError as error:
        raise option_error(error) from None
    check_credentials(mqtt)
    return mqtt
