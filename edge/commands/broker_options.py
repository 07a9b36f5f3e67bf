"""The options by which a command names a broker and its login."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from edge.config import AgentConfig
from edge.errors import InputError
from edge.publish.config import MqttConfig
from edge.publish.credentials import check_credentials
from edge.settings import load_settings

CONFIG_HELP = "An agent's config, for its broker and login."
Host = Annotated[str | None, typer.Option(help="The broker; localhost by default.")]
Tls = Annotated[bool | None, typer.Option(help="On for every host but loopback.")]


def broker_settings(config: Path | None, context: typer.Context) -> MqttConfig:
    """Each option that has the name of an `mqtt` key overrides the config's."""
    options = {
        key: value
        for key, value in context.params.items()
        if key in MqttConfig.model_fields and value is not None
    }
    settings = load_settings(config, AgentConfig).mqtt.model_dump() if config else {}
    if "password_file" in options:
        settings.pop("password_credential", None)
    try:
        mqtt = MqttConfig.model_validate(settings | options)
    except ValidationError as error:
        raise option_error(error) from None
    check_credentials(mqtt)
    return mqtt


def option_error(error: ValidationError) -> InputError:
    problem = error.errors()[0]
    place = "".join(f"--{key}: ".replace("_", "-") for key in problem["loc"][-1:])
    return InputError(place + problem["msg"].removeprefix("Value error, "))
