"""`spallwatch fleet`."""

import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edge.errors import SpallwatchError
from edge.service.memory import share_one_heap
from edge.service.systemd import notify
from edge.terminal import printable
from fleet.intake import Registry
from fleet.notify.channel import channels_in
from fleet.notify.courier import Courier
from fleet.service import run_fleet
from fleet.store import Store, back_up
from fleet.web.app import make_app
from fleet.web.server import serving
from fleet.web.site import checked_site
from spallwatch.cli.broker_options import CONFIG_HELP, broker_settings, with_broker_options


@with_broker_options
def fleet(
    context: typer.Context,
    config: Annotated[Path | None, typer.Argument(help=CONFIG_HELP)] = None,
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS:PORT", help="The address of the fleet page.")
    ] = "127.0.0.1:8080",
    data: Annotated[
        Path,
        typer.Option(metavar="DIR", file_okay=False, help="The folder for the fleet's database."),
    ] = Path("~/.local/share/spallwatch/fleet"),
    notify_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A file that says where to send notifications, with one Apprise URL on each line.",
        ),
    ] = None,
    web_password_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A file that holds the page's password on one line."),
    ] = None,
    web_cert_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A certificate, to serve the page over https."),
    ] = None,
    web_key_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The private key of that certificate.")
    ] = None,
    proxy: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="The https address of a reverse proxy in front of the page."
        ),
    ] = None,
    backup: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            dir_okay=False,
            help="Copy the database to this file, and exit. The fleet service may be running.",
        ),
    ] = None,
) -> None:
    """Store every agent's history, serve the fleet page and send notifications, until Ctrl-C."""
    if backup:
        back_up(data.expanduser(), backup)
        print(printable(f"The database was copied to {backup}."))
        return
    # Otherwise glibc keeps the freed memory of each web thread, which doubles what we take.
    share_one_heap()
    mqtt = broker_settings(config, context)
    site = checked_site(listen, web_password_file, web_cert_file, web_key_file, proxy)
    channels = channels_in(notify_file) if notify_file else []
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with closing(Store(data.expanduser())) as store:
        try:
            registry = Registry(store, mqtt.topic_prefix, [each.key for each in channels])
            couriers = [Courier(each, store, registry.lock) for each in channels]
            with serving(make_app(registry, mqtt, site, couriers), site) as url:
                print(f"The fleet page is at {url}", flush=True)
                if not site.password:
                    link = f"{url}?token={site.token}"
                    print(
                        f"To send commands, or to see it as another user, open {link}", flush=True
                    )
                notify("READY=1")
                run_fleet(mqtt, registry, stop, couriers, url)
        except sqlite3.Error as error:
            raise SpallwatchError(
                f"{store.path}: {error}. Check the disk, and start again. The broker keeps the "
                "messages that were not stored."
            ) from None
