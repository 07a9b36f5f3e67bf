"""100,000 windows through `spallwatch run`: memory and descriptors must stay level.

Simulated recordings drive the emulated ADC, a model with networks judges them, and a real
mosquitto takes the messages. It exits non-zero if a target is missed.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks import rig
from edge.bearings import Bearing
from edge.machine import Machine, SignalSpec
from edge.recordings.manifest import append_rows, read_manifest
from tests.broker import Broker, Subscriber

MACHINE = Machine(
    name="soak",
    bearing=(Bearing(model="6203"),),
    window_s=0.25,
    signals=(SignalSpec(name="vibration", kind="vibration", unit="g", sample_rate_hz=3000),),
)
ROW_WINDOWS = 500
WARM_UP_SHARE = 0.1
GROWTH_LIMIT_MB = 5
FAULTS = ("miso_high", "lost_bias", "timeout", "drop_out")


class Usage(NamedTuple):
    windows: int
    memory_mb: float
    descriptors: int
    threads: int


def usage(pid: int, windows: int) -> Usage:
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    memory_mb = int(status["VmRSS"].split()[0]) * 1024 / 1e6
    # The fewest of several looks, as a file may be open for a moment.
    descriptors = min(len(list((process / "fd").iterdir())) for _ in range(5))
    return Usage(windows, memory_mb, descriptors, int(status["Threads"]))


def write_config(folder: Path, windows: int, broker: Broker) -> Path:
    """Of every ten rows one is damaged, so that alarms come and go; so do sensor faults."""
    model = rig.train_model(folder, MACHINE, seconds=15)
    for condition in ("healthy", "outer_race"):
        window = rig.stretch(MACHINE, condition, ROW_WINDOWS * MACHINE.window_s)
        rig.add_recording(folder / "pair.csv", MACHINE, window)
    healthy, damaged = (row.columns for row in read_manifest(folder / "pair.csv"))
    # A few rows more than are measured keep the agent busy until it is stopped.
    rows = [damaged if n % 10 == 4 else healthy for n in range(windows // ROW_WINDOWS + 4)]
    append_rows(folder / "soak.csv", rows)
    faults = [
        {"kind": FAULTS[n % len(FAULTS)], "from_window": start, "windows": 5}
        for n, start in enumerate(range(700, windows, 1000))
    ]
    source = rig.adc_source(MACHINE, emulate="soak.csv", pace=1e6, emulator={"faults": faults})
    config = {"id": "soak", "model": str(model), "state_dir": "state", "mqtt": broker.settings}
    return rig.write_yaml(folder / "config.yaml", config | {"source": source})


def soak(folder: Path, windows: int) -> tuple[list[Usage], Counter[str]]:
    """SIGHUP reloads the model twenty times on the way."""
    samples, states, seen = [], Counter[str](), set[int]()
    with Broker(folder) as broker, Subscriber(broker, "spallwatch/soak/#") as subscriber:
        command = [*rig.SPALLWATCH, "run", write_config(folder, windows, broker)]
        with subprocess.Popen(command) as agent:
            try:
                while len(seen) < windows:
                    time.sleep(0.5)
                    assert agent.poll() is None, "the agent ended early"
                    before = len(seen)
                    for _ in range(len(subscriber.messages)):
                        message = subscriber.messages.pop(0)
                        if message.topic.endswith(("/health", "/history")):
                            content = json.loads(message.payload)
                            if content["seq"] < windows and content["seq"] not in seen:
                                seen.add(content["seq"])
                                states[content["state"]] += 1
                    samples.append(usage(agent.pid, len(seen)))
                    if 20 * before // windows < 20 * len(seen) // windows:
                        agent.send_signal(signal.SIGHUP)
            finally:
                agent.terminate()
    return samples, states


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=100_000)
    windows = parser.parse_args().windows
    with tempfile.TemporaryDirectory() as folder:
        samples, states = soak(Path(folder), windows)

    print("| Windows | Memory, MB | Descriptors | Threads |\n|---|---|---|---|")
    shown = [next(s for s in samples if s.windows >= n * windows) for n in (0.1, 0.4, 0.7, 1)]
    for each in shown:
        print(f"| {each.windows:,} | {each.memory_mb:.1f} | {each.descriptors} | {each.threads} |")
    warm = [each for each in samples if each.windows >= WARM_UP_SHARE * windows]
    growth_mb = max(each.memory_mb for each in warm) - warm[0].memory_mb
    first, last = warm[: len(warm) // 10 + 1], warm[-(len(warm) // 10 + 1) :]
    leaked = min(each.descriptors for each in last) - min(each.descriptors for each in first)
    print(f"\nAfter warm-up the peak grew by {growth_mb:.1f} MB, and {leaked} descriptors leaked.")
    print("States:", ", ".join(f"{state} {count:,}" for state, count in states.most_common()))
    sys.exit(growth_mb >= GROWTH_LIMIT_MB or leaked > 0)


if __name__ == "__main__":
    main()
