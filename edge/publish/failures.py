"""Why a connection to the broker failed, in words that lead to the fix."""

import socket
import ssl
from enum import StrEnum

from edge.errors import SpallwatchError
from edge.publish.config import MqttConfig

_NAME_MISMATCH = {62, 64}  # OpenSSL's X509_V_ERR codes
_OUT_OF_DATE = {9, 10}
_PLAIN_PORT_FIX = "Check that mqtt.port is the broker's TLS port, or write `tls: false`."


class Step(StrEnum):
    """The steps of a connection, in order."""

    NAME = "broker name"
    TCP = "TCP"
    TLS = "TLS"
    LOGIN = "login"


class BrokerError(SpallwatchError):
    def __init__(self, config: MqttConfig, step: Step, cause: str, fix: str) -> None:
        self.step, self.cause, self.fix = step, f"{config.address}: {cause}", fix
        super().__init__(f"{self.cause}. {fix}")


class VersionError(BrokerError):
    """The broker may not speak this version of MQTT."""


def socket_failure(config: MqttConfig, error: OSError | UnicodeError) -> BrokerError:
    if isinstance(error, socket.gaierror | UnicodeError):
        fix = "Check mqtt.host and this machine's DNS."
        return BrokerError(config, Step.NAME, f"the name does not resolve ({error})", fix)
    if isinstance(error, ssl.SSLCertVerificationError):
        if error.verify_code in _NAME_MISMATCH:
            cause = "the broker's certificate is for another host name"
            fix = "Set mqtt.host to a name that the certificate lists."
        elif error.verify_code in _OUT_OF_DATE:
            cause = "the broker's certificate is not valid at this date"
            fix = "Check this machine's clock, then the certificate's dates."
        else:
            cause = "the broker's certificate is not trusted"
            fix = "Set mqtt.ca_file to the CA that signed it."
        return BrokerError(config, Step.TLS, f"TLS: {cause} ({error.verify_message})", fix)
    detail = error.strerror or str(error)
    if config.uses_tls and (
        isinstance(error, ssl.SSLError | ConnectionResetError) or "handshake" in detail
    ):
        return BrokerError(
            config, Step.TLS, f"the TLS handshake failed ({detail})", _PLAIN_PORT_FIX
        )
    fix = "Check that the broker runs, and mqtt.host, mqtt.port and any firewall."
    return BrokerError(config, Step.TCP, f"cannot connect ({detail})", fix)


def refusal(config: MqttConfig, reason: str) -> BrokerError:
    """The broker answered CONNECT with this reason code."""
    if reason == "Unsupported protocol version":
        cause = "the broker does not speak this version of MQTT"
        return VersionError(config, Step.LOGIN, cause, "Change mqtt.protocol.")
    user = f"user {config.username}" if config.username else "an anonymous client"
    fix = "Check mqtt.username, the password and mqtt.client_id against the broker's settings."
    return BrokerError(config, Step.LOGIN, f"login refused for {user} ({reason})", fix)


def hang_up(config: MqttConfig, socket_error: str) -> BrokerError:
    """The broker closed the connection in place of an answer to CONNECT."""
    if "ALERT" in socket_error:  # TLS 1.3 turns a client down only after the handshake
        cause = f"TLS: the broker wants a client certificate that it trusts ({socket_error})"
        return BrokerError(config, Step.TLS, cause, "Check mqtt.cert_file and mqtt.key_file.")
    wanted = "a client certificate (mqtt.cert_file)" if config.uses_tls else "TLS (`tls: true`)"
    fix = f"Check that this is an MQTT port, and whether it needs {wanted}."
    return VersionError(config, Step.LOGIN, "the broker hung up before the login", fix)


def silence(config: MqttConfig) -> BrokerError:
    """Some 3.1.1 brokers misread an MQTT 5 CONNECT, and wait for the rest of it."""
    fix = "Check that this is an MQTT port and that the broker is not stuck."
    return VersionError(config, Step.LOGIN, "no answer to the login", fix)
