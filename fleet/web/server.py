"""The web server, on threads of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask

from edge.errors import InputError, SpallwatchError
from fleet.web.site import Site

THREADS = 16
MOST_HEADER_BYTES = 64 * 1024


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
