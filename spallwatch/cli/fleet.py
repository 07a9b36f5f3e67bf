"""`spallwatch fleet`."""

import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import SpallwatchError
from fleet.intake import Registry, run_intake
from fleet.store import Store
from fleet.web.app import make_app
from fleet.web.site import checked_site, serving
from spallwatch.cli.broker_options import CONFIG_HELP, broker_settings, with_broker_options


@with_broker_options
def fleet(
    context: typer.Context,
    config: Annotated[Path | None, typer.Argument(help=CONFIG_HELP)] = None,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS:PORT", help="Where the page is served.")
    ] = "127.0.0.1:8080",
    data: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="The folder of the store.")
    ] = Path("~/.local/share/spallwatch/fleet"),
    web_password_file: Annotated[
        Path | None, typer.Option(help="Holds the page's password, on one line.")
    ] = None,
    web_cert_file: Annotated[Path | None, typer.Option(help="The page's certificate.")] = None,
    web_key_file: Annotated[Path | None, typer.Option(help="That certificate's key.")] = None,
    proxy: Annotated[
        str | None, typer.Option(metavar="URL", help="The https address of a proxy in front.")
    ] = None,
) -> None:
    """Keep every agent's history, and serve a web page of the fleet, until Ctrl-C."""
    mqtt = broker_settings(config, context)
    site = checked_site(listen, web_password_file, web_cert_file, web_key_file, proxy)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with closing(Store(data.expanduser())) as store:
        try:
            registry = Registry(store, mqtt.topic_prefix)
            with serving(make_app(registry, mqtt, site), site) as url:
                print(f"The fleet page is at {url}", flush=True)
                run_intake(mqtt, registry, stop)
        except sqlite3.Error as error:
            raise SpallwatchError(
                f"{store.path}: {error}. See to the disk, and start again: the broker keeps what "
                "was not acknowledged."
            ) from None
