"""A machine, its config and its broker, with commands run as processes."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress

from edge.machine import Machine, SignalSpec
from edge.machine.bearings import Bearing
from harness import canned_bus, rig
from harness.broker import PATIENCE_S, wait_until

MACHINE = Machine(
    name="pump",
    bearing=(Bearing(model="6203"),),
    window_s=0.5,
    signals=(SignalSpec(name="vib", kind="vibration", unit="g", sample_rate_hz=3000),),
)
WINDOWS = 120  # in each recording
FAST = 1000


class Site:
    def __init__(self, folder, recordings, broker, subscriber, stack):
        self.folder, self.recordings = folder, recordings
        self.broker, self.subscriber = broker, subscriber
        self.config = folder / "config.yaml"
        self.model = shutil.copy(recordings / "m.spall", folder / "m.spall")
        self.bus = folder / "bus"
        self._stack = stack
        self._environment = dict(os.environ)
        self._command = rig.SPALLWATCH
        self._started = 0

    def configure(self, source, **settings):
        usual = {"id": "pump", "model": "m.spall", "baseline": "model", "state_dir": "state"}
        rig.write_yaml(
            self.config, usual | {"source": source, "mqtt": self.broker.settings} | settings
        )

    def emulate(self, manifest="healthy.csv", pace=FAST, faults=(), **settings):
        emulator = {"faults": list(faults)}
        manifest = str(self.recordings / manifest)
        self.configure(
            rig.adc_source(MACHINE, emulate=manifest, pace=pace, emulator=emulator), **settings
        )

    def go_live(self, **settings):
        """The real sampling process, on a canned bus."""
        window = rig.stretch(MACHINE, "healthy", MACHINE.window_s)
        self.bus.write_bytes(rig.canned_answer(MACHINE, window))
        self._command = canned_bus.COMMAND
        source = rig.adc_source(MACHINE, device=str(self.bus))
        self.configure(source, **{"speed": {"rpm": window.rpm}} | settings)

    def manager(self, address=None, **environment):
        """Stands where systemd would."""
        manager = Manager(address or f"@spallwatch-test-{os.getpid()}-{time.monotonic_ns()}")
        self._stack.callback(manager.socket.close)
        self._environment |= {"NOTIFY_SOCKET": manager.address} | environment
        return manager

    def start(self, command, *arguments, **options):
        self._started += 1
        log = self.folder / f"{self._started}.log"
        with log.open("w") as errors:
            process = subprocess.Popen(
                [*self._command, command, self.config, *map(str, arguments)],
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                env=self._environment,
                **options,
            )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        process.log = log.read_text
        return process

    def finish(self, command, *arguments, **options):
        process = self.start(command, *arguments, **options)
        process.output = process.communicate(timeout=2 * PATIENCE_S)[0]
        assert "Traceback" not in process.log(), process.log()
        return process

    def health(self, count=0):
        return self.subscriber.wait_for_json("spallwatch/pump/health", count)

    def wait_for_info(self, condition):
        def matching():
            return next(filter(condition, self.subscriber.json("spallwatch/pump/info")), None)

        return wait_until(matching, "info")


class Manager:
    def __init__(self, address):
        self.address = address
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0", 1))
        self.lines = []

    def wait_for(self, line, count=1):
        def has_come():
            with suppress(BlockingIOError):
                while True:
                    self.lines += self.socket.recv(4096, socket.MSG_DONTWAIT).decode().split("\n")
            return self.lines.count(line) >= count

        wait_until(has_come, line)


def stops_cleanly(process, number):
    process.send_signal(number)
    assert process.wait(5) == 0, process.log()
    assert "Traceback" not in process.log()
