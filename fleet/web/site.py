"""Where the page is served, what must protect it there, and the server."""

import hmac
import ipaddress
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask, Response, abort, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from edge.errors import InputError, SpallwatchError
from edge.mqtt.credentials import password_in

SHORTEST_PASSWORD = 12
THREADS = 16
MOST_HEADER_BYTES = 64 * 1024
MOST_WRONG_PASSWORDS = 10  # from one address in a minute
HEADERS = {
    # Plotly writes styles, but no scripts.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data: blob:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


@dataclass(frozen=True)
class Site:
    address: str = "127.0.0.1"
    port: int = 8080
    password: str | None = field(default=None, repr=False)
    cert_file: Path | None = None
    key_file: Path | None = None
    proxy: str | None = None  # the URL that users open

    def answers_to(self, host: str) -> bool:
        """Another site can point its own name at our address, and would then count as us.

        Under TLS the browser refuses such a name, as the certificate lacks it.
        """
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        if self.proxy and (_address(name) or name in (urlsplit(self.proxy).hostname, self.address)):
            return True
        return _is_loopback(name) or bool(self.cert_file and self.password)


def checked_site(
    listen: str,
    password_file: Path | None,
    cert_file: Path | None,
    key_file: Path | None,
    proxy: str | None,
) -> Site:
    address, _, port = listen.rpartition(":")
    address = address.removeprefix("[").removesuffix("]")
    if not (address and port.isdecimal() and int(port) <= 65535):
        raise InputError(f"--listen {listen}: give an address and a port, as in 127.0.0.1:8080.")
    if key_file and not cert_file:
        raise InputError("--web-key-file needs --web-cert-file.")
    if proxy is not None and not _is_https_root(proxy):
        raise InputError("--proxy: give the address that users open, as in https://fleet.example.")
    if proxy or not _is_loopback(address):
        if not password_file:
            raise InputError("other computers could reach the page. Add --web-password-file.")
        if not (cert_file or proxy):
            raise InputError(
                "the password would cross the network in clear. Add --web-cert-file and "
                "--web-key-file, or --proxy if a proxy in front does the TLS."
            )
    password = _password(password_file) if password_file else None
    return Site(address, int(port), password, cert_file, key_file, proxy)


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_https_root(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme == "https" and bool(parts.hostname) and parts.path in ("", "/")


def _password(path: Path) -> str:
    password = password_in(path, "--web-password-file").strip()  # unseen, so never typed
    if len(password) < SHORTEST_PASSWORD:
        raise InputError(f"--web-password-file: give {SHORTEST_PASSWORD} characters or more.")
    if not password.isprintable():
        raise InputError("--web-password-file: it holds a tab, a no-break space or a control code.")
    return password


@contextmanager
def serving(app: Flask, site: Site) -> Iterator[str]:
    """Gives the page's URL."""
    server = wsgi.Server(
        (site.address, site.port), app, THREADS, request_queue_size=64, shutdown_timeout=1
    )
    server.max_request_header_size = MOST_HEADER_BYTES
    if site.cert_file:
        try:
            server.ssl_adapter = BuiltinSSLAdapter(
                str(site.cert_file), str(site.key_file or site.cert_file)
            )
        except OSError as error:
            raise InputError(
                f"{site.cert_file}: cannot load it with its key: {error.strerror}. "
                "Give a certificate and its unencrypted key, in PEM format."
            ) from None
    try:
        server.prepare()
    except OSError as error:
        raise SpallwatchError(
            f"cannot listen on {site.address}:{site.port}: {error}. Give another --listen."
        ) from None
    threading.Thread(target=server.serve, name="web", daemon=True).start()
    address = f"[{site.address}]" if ":" in site.address else site.address
    try:
        yield site.proxy or f"http{'s' * bool(site.cert_file)}://{address}:{server.bind_addr[1]}/"
    finally:
        server.stop()


class Guard:
    """Keeps out strangers, and other sites that act through a user's browser."""

    def __init__(self, app: Flask, site: Site) -> None:
        self.token = secrets.token_urlsafe()  # in every form; no other site can read one
        self._site, self._lock = site, threading.Lock()
        self._wrong: Counter[str | None] = Counter()
        self._wrong_since = time.monotonic()
        app.before_request(self._check)
        app.after_request(_add_headers)

    def _check(self) -> None:
        if not self._site.answers_to(request.headers.get("Host", "")):
            abort(400, "The page is not served under this name. Behind a proxy, give --proxy.")
        is_reading = request.method in ("GET", "HEAD")
        is_link = is_reading and request.headers.get("Sec-Fetch-Dest") == "document"
        is_ours = request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
        if not (is_ours or is_link):
            abort(403, "Another site may not use this page.")
        if self._site.password:
            self._check_password(self._site.password)
        if not is_reading and not _same(request.form.get("token", ""), self.token):
            abort(403, "Nothing was done, as the form is out of date. Reload its page.")

    def _check_password(self, password: str) -> None:
        given = request.authorization
        with self._lock:
            if time.monotonic() - self._wrong_since > 60:
                self._wrong, self._wrong_since = Counter(), time.monotonic()
            if self._wrong[request.remote_addr] >= MOST_WRONG_PASSWORDS:
                abort(429, "Too many wrong passwords. Wait a minute.")
            if given and _same(given.password or "", password):
                return
            if given:
                self._wrong[request.remote_addr] += 1
        raise Unauthorized(
            "Give your name, and the page's password.",
            www_authenticate=WWWAuthenticate("basic", {"realm": "Spallwatch", "charset": "UTF-8"}),
        )


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
