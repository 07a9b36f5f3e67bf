"""What the signals of a service manager or a terminal ask for."""

import os
import signal
from collections.abc import Callable


class Signals:
    """SIGTERM and SIGINT ask for a stop, SIGHUP for a reload.

    Until `stop_gently` there is nothing to save, so a stop ends the process at once, however
    slowly its libraries and files are loading. Plain flags, since a lock could deadlock here.
    """

    def __init__(self) -> None:
        self.stop_asked = False
        self.reload_asked = False
        self._stop: Callable[[], None] = lambda: os._exit(0)
        signal.signal(signal.SIGTERM, self._on_stop)
        signal.signal(signal.SIGINT, self._on_stop)
        signal.signal(signal.SIGHUP, self._on_reload)

    def stop_gently(self, stop: Callable[[], None]) -> None:
        self._stop = stop

    def _on_stop(self, *_: object) -> None:
        self.stop_asked = True
        self._stop()

    def _on_reload(self, *_: object) -> None:
        self.reload_asked = True
