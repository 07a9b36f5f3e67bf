"""The whole chain on one computer: a simulated motor, an emulated ADC and an embedded broker."""

import asyncio
import json
import socket
import sys
from pathlib import Path
from typing import Any

import yaml
from amqtt.broker import Broker
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from edge.errors import SpallwatchError
from edge.messages.wording import machine_text
from edge.recordings.manifest.appending import append_rows
from edge.recordings.npz import write_recording
from trainer.simulator import Defect, Operation, Rig, simulate
from trainer.simulator.campaign import write_machine_file

HOST = "127.0.0.1"
TOPICS = "spallwatch/demo/#"
SUPPLY_HZ = 50
BENCH_HOLES_MM = (0, 0, 1, 3, 5) * 3  # 0 is a healthy bearing
BENCH_S = 10  # with less, the grader sets its borders by too few windows
LIFE = ((0, 18), (1, 8), (3, 8), (5, 14))  # the monitored bearing's hole in mm, and for how long
WINDOWS = sum(seconds for _, seconds in LIFE)
BRIEF_TRAINING = {"search": {"generations": 1, "steps": 150}, "autoencoder_steps": 600}
REASON_INDENT = " " * 7


def run_demo(folder: Path, seconds: float) -> None:
    print("All data here is SIMULATED, and the ADC is emulated: no hardware takes part.\n")
    print(f"1. Simulating {len(BENCH_HOLES_MM)} bearings on a test bench", flush=True)
    _write_inputs(folder)
    asyncio.run(_train_and_watch(folder, seconds))
    print("\nThat was simulated data. For a real motor, start with docs/pi.md.")


def _write_inputs(folder: Path) -> None:
    machine = write_machine_file(folder)
    (folder / "training.yaml").write_text(yaml.safe_dump(BRIEF_TRAINING))

    def record(manifest: str, specimen: int, hole_mm: int, seconds: int) -> None:
        rig = Rig(specimen, defects=(Defect("outer_race", hole_mm),) if hole_mm else ())
        window = simulate(machine, rig, Operation(SUPPLY_HZ), seconds=seconds, seed=hole_mm)
        file = f"bearing-{specimen}-{hole_mm}mm.npz"
        write_recording(folder / file, machine, [window])
        row = {
            "file": file,
            "condition": "outer_race" if hole_mm else "healthy",
            "severity": hole_mm or "",
            "bearing": specimen,
            "rpm": f"{window.rpm:.1f}",
        }
        append_rows(folder / manifest, [row])

    for specimen, hole_mm in enumerate(BENCH_HOLES_MM, 1):
        record("bench.csv", specimen, hole_mm, BENCH_S)
    for hole_mm, seconds in LIFE:
        record("life.csv", 0, hole_mm, seconds)


def _write_config(folder: Path, port: int, pace: float) -> None:
    gains = {"vib_x": 0.2, "vib_y": 0.2, "current": 0.03}
    inputs = {
        name: {"channel": channel, "volts_per_unit": gain, "zero_volts": 1.65}
        for channel, (name, gain) in enumerate(gains.items())
    }
    config = {
        "id": "demo",
        "model": "demo.spall",
        "state_dir": "state",
        "source": {"type": "ads7841", "emulate": "life.csv", "pace": pace, "inputs": inputs},
        "mqtt": {"host": HOST, "port": port, "protocol": "3.1.1"},
    }
    (folder / "agent.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


async def _train_and_watch(folder: Path, seconds: float) -> None:
    print("2. Training on them", flush=True)
    await run_spallwatch(
        folder, "train machine.yaml bench.csv --out demo.spall --settings training.yaml"
    )

    broker, port = await start_broker()
    _write_config(folder, port, WINDOWS / seconds)
    print(f"\n3. Monitoring another bearing as it degrades. A subscriber to {TOPICS} receives:")
    screen = _Screen(asyncio.get_running_loop(), port)
    try:
        await screen.subscribed.wait()
        await run_spallwatch(folder, "run agent.yaml", quietly=True)
        await asyncio.wait_for(screen.offline.wait(), 10)
    finally:
        screen.client.disconnect()
        await broker.shutdown()


async def start_broker() -> tuple[Broker, int]:
    """With its port, a free one on loopback."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await broker.start()
    return broker, port


async def run_spallwatch(folder: Path, arguments: str, *, quietly: bool = False) -> None:
    print(f"   $ spallwatch {arguments}\n", flush=True)
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        *("-m", "spallwatch", *arguments.split()),
        cwd=folder,
        stderr=asyncio.subprocess.PIPE if quietly else None,
    )
    _, log = await process.communicate()
    if process.returncode:
        raise SpallwatchError(f"`spallwatch {arguments}` failed. {(log or b'').decode()}")


class _Screen:
    """An ordinary MQTT subscriber that prints a line for each health message."""

    def __init__(self, loop: asyncio.AbstractEventLoop, port: int) -> None:
        self.subscribed, self.offline = asyncio.Event(), asyncio.Event()
        self._loop = loop
        self._holes_mm = [hole_mm for hole_mm, seconds in LIFE for _ in range(seconds)]
        self._last_verdict: tuple[str, str, str | None] | None = None
        self.client = mqtt.Client(CallbackAPIVersion.VERSION2)
        self.client.on_connect = self._subscribe
        self.client.on_subscribe = self._note_subscribed
        self.client.on_message = lambda _, __, message: self._show(message)
        self.client.connect_async(HOST, port)
        self.client.loop_start()

    def _subscribe(self, *_: object) -> None:
        self.client.subscribe(TOPICS, qos=1)

    def _note_subscribed(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self.subscribed.set)

    def _show(self, message: mqtt.MQTTMessage) -> None:
        if message.topic.endswith("/health"):
            self._show_health(json.loads(message.payload))
        elif message.topic.endswith("/status"):
            print(f"status: {message.payload.decode()}", flush=True)
            if message.payload == b"offline":
                self._loop.call_soon_threadsafe(self.offline.set)

    def _show_health(self, health: dict[str, Any]) -> None:
        keys = ("seq", "state", "fault", "health_index", "severity", "model_fault")
        if health["seq"] == 0:
            print(_line(*keys, "machine", "(simulated hole)"))
        hole_mm = self._holes_mm[health["seq"]]
        machine = machine_text(health["machine_state_code"], health["machine_fault"])
        print(_line(*(health[key] for key in keys), machine, f"({hole_mm} mm)"), flush=True)
        if (verdict := (health["state"], health["fault"], machine)) != self._last_verdict:
            self._last_verdict = verdict
            print(f"{REASON_INDENT}reason: {health['reason']}", flush=True)


def _line(*cells: object) -> str:
    texts = ("-" if c is None else f"{c:.0f}" if isinstance(c, float) else str(c) for c in cells)
    return "{:>4}   {:<9} {:<11} {:>12} {:>9}   {:<12} {:<8} {}".format(*texts)
