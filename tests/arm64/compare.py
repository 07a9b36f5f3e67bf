"""Runs the same work here and under the aarch64 Python command that the arguments give."""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from harness import rig
from harness.broker import Broker, Subscriber
from trainer.simulator import RATED_HZ, RATED_RPM, papers_machine

MACHINE = papers_machine()
PLAYED = {"healthy": 25, "outer_race": 25, "inner_race": 25}  # seconds
VERDICT = (
    *("state", "fault", "bearing_state_code", "bearing_fault_code", "severity", "severity_level"),
    *("model_fault", "model_severity", "device_status"),
)
SIFT = """
import platform, sys
import numpy as np
from edge.features.domains import first_modes
np.savez(sys.argv[2], *(first_modes(each) for each in np.load(sys.argv[1]).values()))
print(platform.machine())
"""


def sift(python, folder, name):
    command = [*python, "-c", SIFT, "signals.npz", f"{name}.npz"]
    done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout.strip(), list(np.load(folder / f"{name}.npz").values())


def compare_emd(pythons, folder):
    windows = [rig.stretch(MACHINE, condition, 1, seed) for condition in PLAYED for seed in (2, 3)]
    signals = [trace.samples for window in windows for trace in window.traces.values()]
    np.savez(folder / "signals.npz", *signals)
    (_, ours), (processor, theirs) = (
        sift(python, folder, name) for name, python in pythons.items()
    )
    assert processor == "aarch64", processor
    assert all(modes[0].any() for modes in ours)
    same = sum(a.tobytes() == b.tobytes() for a, b in zip(ours, theirs, strict=True))
    print(f"EMD: {same} of {len(signals)} simulated signals are the same bit for bit")
    return same == len(signals)


def run_agent(python, folder, name):
    faults = [{"kind": "miso_high", "from_window": 18, "windows": 2}]
    with Broker(folder) as broker, Subscriber(broker) as subscriber:
        settings = {
            "id": "pump",
            "model": "model.spall",
            "state_dir": name,
            "speed": {"from": "current", "rated_rpm": RATED_RPM, "rated_hz": RATED_HZ},
            "baseline": "model",
            "source": rig.adc_source(
                MACHINE, emulate="played.csv", pace=1000, emulator={"faults": faults}
            ),
            "mqtt": broker.settings,
        }
        config = rig.write_yaml(folder / f"{name}.yaml", settings)
        subprocess.run([*python, "-m", "spallwatch", "run", config], cwd=folder, check=True)
        return subscriber.wait_for_json("spallwatch/pump/health", sum(PLAYED.values()))


def compare_verdicts(pythons, folder):
    rig.train_model(folder, MACHINE, seconds=20)
    for condition, seconds in PLAYED.items():
        rig.add_recording(folder / "played.csv", MACHINE, rig.stretch(MACHINE, condition, seconds))
    ours, theirs = (run_agent(python, folder, name) for name, python in pythons.items())
    # Two agents that judged nothing would agree too.
    assert {"none", "outer_race", "inner_race"} <= {each["model_fault"] for each in ours}
    assert {0, 12} < {each["state_code"] for each in ours}
    differences = [
        (here["seq"], key, here[key], there[key])
        for here, there in zip(ours, theirs, strict=True)
        for key in VERDICT
        if here[key] != there[key]
    ]
    for seq, key, here, there in differences:
        print(f"window {seq}: {key} is {here} here and {there} on aarch64")
    same = len(ours) - len({seq for seq, *_ in differences})
    states = ", ".join(f"{n} {state}" for state, n in Counter(m["state"] for m in ours).items())
    print(f"Verdicts: {same} of {len(ours)} windows are the same ({states})")
    return not differences


def main():
    pythons = {"here": [sys.executable], "arm": sys.argv[1:]}
    with tempfile.TemporaryDirectory() as folder:
        agreements = [check(pythons, Path(folder)) for check in (compare_emd, compare_verdicts)]
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
