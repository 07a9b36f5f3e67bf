"""The password and certificates that the config points to. Errors never quote their content."""

import os
import ssl
from pathlib import Path

from edge.errors import InputError
from edge.publish.config import MqttConfig


def check_credentials(config: MqttConfig) -> None:
    """Raises InputError now for what would fail at each connection."""
    read_password(config)
    tls_context(config)


def read_password(config: MqttConfig) -> str | None:
    """Errors name the setting and not its value, which may be the password typed in its place."""
    path, key = config.password_file, "mqtt.password_file"
    if name := config.password_credential:
        key = "mqtt.password_credential"
        folder = os.environ.get("CREDENTIALS_DIRECTORY")
        if not folder:
            raise InputError(
                f"{key}: systemd passed no credentials. Add LoadCredential=NAME:FILE to the unit, "
                "where NAME is this setting. Outside systemd, set CREDENTIALS_DIRECTORY to a "
                "folder that holds a file of that name."
            )
        path = Path(folder, name)
    if path is None:
        return None
    try:
        password = path.read_text("utf-8-sig").rstrip("\n")
    except OSError as error:
        raise InputError(
            f"{key}: cannot read the MQTT password: {error.strerror}. It must name a file that "
            "holds the password; check the path and owner."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{key}: the password is not UTF-8 text. Save it as UTF-8.") from None
    if not password or "\n" in password:
        raise InputError(f"{key}: expected one line. Put the MQTT password alone in its file.")
    return password


def tls_context(config: MqttConfig) -> ssl.SSLContext | None:
    """It checks the chain and the host name, and no setting turns that off."""
    if not config.uses_tls:
        return None
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise InputError(
            f"{config.ca_file}: cannot load mqtt.ca_file: {error.strerror}. "
            "Give the CA's certificate in PEM format."
        ) from error
    if config.cert_file:
        try:
            # Without a password, OpenSSL would stop to ask for that of an encrypted key.
            context.load_cert_chain(config.cert_file, config.key_file, password="")
        except OSError as error:
            raise InputError(
                f"{config.cert_file}: cannot load it with the key in "
                f"{config.key_file or 'the same file'}: {error.strerror}. "
                "Give a certificate and its unencrypted key, in PEM format."
            ) from error
    return context
