"""How fast a day's backlog drains, and how much the outbox writes. Needs Linux and mosquitto.

python -m benchmarks.outbox      (about 7 minutes)
"""

import json
import multiprocessing
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.tables import print_table
from edge.messages.fields import to_json
from edge.messages.health import health_message
from edge.messages.sparkplug.payload import decode
from edge.mqtt.config import MqttConfig
from edge.publish.outbox import Outbox
from edge.publish.publisher import Publisher
from harness.broker import HOST, Broker, wait_until
from harness.samples import START_MS, full_health

DAY = 86_400


def proc_figure(file: str, key: str) -> int:
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


def live_a_day(folder: Path, label: str) -> list[str]:
    """One message a second, on a simulated clock."""
    seq = 0
    with closing(Outbox(folder, 7, lambda: seq)) as outbox:
        before = proc_figure("io", "wchar")
        for seq in range(DAY):
            ts = START_MS + 1000 * seq
            message = health_message(
                full_health(seq), agent_id="pump", boot_id="0" * 16, seq=seq, ts=ts, clock_synced=1
            )
            outbox.add(to_json(message))
            outbox.maintain()
            if label == "online":
                outbox.remove(outbox.last_number)
    written = proc_figure("io", "wchar") - before
    size = sum(path.stat().st_size for path in folder.iterdir())
    return [label, f"{written / 1e6:.0f} MB", f"{size / 1e6:.2f} MB"]


def drain(folder: Path, config: MqttConfig) -> tuple[float, float, list[float]]:
    """Publishes once a second meanwhile. Returns seconds, CPU seconds and the MB held each time."""
    memory_mb: list[float] = []
    started, cpu_started = time.monotonic(), time.process_time()
    with Publisher(config, "pump", folder) as publisher:
        while True:
            publisher.publish(full_health(len(memory_mb)), time.time_ns() // 1_000_000)
            done = publisher.wait_until_delivered(1)
            memory_mb.append(proc_figure("status", "VmRSS") / 1024)
            if done:
                break
    return time.monotonic() - started, time.process_time() - cpu_started, memory_mb


def measure_drain(folder: Path, wire_format: str) -> list[str]:
    delays_ms: list[float] = []
    late = 0

    def listen(subscriber: subprocess.Popen[str]) -> None:
        nonlocal late
        for line in subscriber.stdout or ():
            arrived_s, topic, content = line.split()
            payload = bytes.fromhex(content)
            values = {}
            if topic.endswith("/health"):
                values = json.loads(payload)
            elif topic.endswith(("/NBIRTH/pump", "/NDATA/pump")):
                values = decode(payload).live
            if "ts" in values:
                delays_ms.append(float(arrived_s) * 1000 - values["ts"])
            late += topic.endswith("/history") or (topic.endswith("/NDATA/pump") and not values)

    with Broker(folder, "log_type subscribe") as broker:
        config = MqttConfig(**broker.settings, format=wire_format)
        command = f"mosquitto_sub -h {HOST} -p {broker.port} -q 1 -t # -F".split()
        with subprocess.Popen([*command, "%U %t %x"], stdout=subprocess.PIPE, text=True) as sub:
            try:
                threading.Thread(target=listen, args=[sub], daemon=True).start()
                wait_until(lambda: " 1 #" in broker.log.read_text())
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    seconds, cpu_s, memory_mb = fresh.submit(drain, folder, config).result()
                wait_until(lambda: late == DAY and len(delays_ms) == len(memory_mb), "them all")
            finally:
                sub.kill()
    return [
        wire_format,
        *(f"{each:.0f} s" for each in (seconds, cpu_s)),
        *(f"{each:.0f} ms" for each in (statistics.median(delays_ms), max(delays_ms))),
        *(f"{each:.1f} MB" for each in (memory_mb[10], max(memory_mb))),
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        days = (live_a_day(folder / label, label) for label in ("online", "offline"))
        print_table(["A day", "Written", "On disk"], days)
        titles = "Format|Drained in|CPU time|Live delay, median|Worst|Memory after 10 s|Peak"
        drains = (
            measure_drain(shutil.copytree(folder / "offline", folder / each), each)
            for each in ("json", "sparkplug")
        )
        print_table(titles.split("|"), drains)


if __name__ == "__main__":
    main()
