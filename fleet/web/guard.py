"""Keeps out strangers, and other sites that act through a user's browser."""

import hmac
import secrets
import threading
import time
from collections import Counter

from flask import Flask, Response, abort, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from fleet.web.site import Site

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


class Guard:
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
