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

CONFIG_HELP = "An agent's config, from which the broker and the login are taken."
# Each overrides the `mqtt` key of its name.
_OPTIONS: dict[str, tuple[Any, str]] = {
    "host": (str, "The broker's host. The default is localhost."),
    "port": (int, "The broker's port. The default is 8883 with TLS, and 1883 without."),
    "tls": (bool, "Encrypt the connection. This is the default unless the host is this computer."),
    "ca_file": (Path, "The certificate of the authority that signed the broker's certificate."),
    "cert_file": (Path, "A client certificate, if the broker asks for one."),
    "key_file": (Path, "The private key of the client certificate."),
    "username": (str, "The user name at the broker."),
    "password_file": (Path, "A file that holds that user's password on one line."),
    "topic_prefix": (str, "The part of the JSON topics that comes before the agent's id."),
}
_VALUES = {str: "TEXT", int: "N", Path: "FILE"}  # as the help names them


def with_broker_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds these options to a command. The command passes its context to `broker_settings`."""

    @wraps(command)
    def without_them(**given: object) -> None:
        command(**{key: value for key, value in given.items() if key not in _OPTIONS})

    own = inspect.signature(command)
    added = [
        inspect.Parameter(
            key,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None, typer.Option(metavar=_VALUES.get(kind), help=meaning)
            ],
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
