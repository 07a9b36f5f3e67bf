"""The built package in environments of its own, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from edge.recordings.manifest import read_manifest
from edge.recordings.manifest.sheet import append_rows
from harness import rig
from harness.broker import HOST, Broker, Subscriber
from tests.training.conftest import MACHINE, QUICK
from trainer.data.examples import load_examples

CHECKOUT = Path(__file__).parents[2]


class Environment:
    def __init__(self, folder):
        venv.create(folder)
        self.folder = folder

    def install(self, *arguments):
        pip = [sys.executable, "-m", "pip", "--python", self.folder / "bin/python"]
        self._run([*pip, "install", "--quiet", "--no-compile", *arguments], check=True)
        return self

    def borrow_libraries(self):
        """Spares a second download of TensorFlow. The checkout stays out of reach."""
        (packages,) = self.folder.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        return self

    def run(self, program, *arguments, check=True):
        return self._run([self.folder / "bin" / program, *arguments], check)

    def _run(self, command, check):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source archive, so that a file missing from that is noticed too."""
    folder = tmp_path_factory.mktemp("wheel")
    unwanted = shutil.ignore_patterns(".*", "*.egg-info", "*.so", "build", "node_modules")
    source = shutil.copytree(CHECKOUT, folder / "source", ignore=unwanted)
    subprocess.run([sys.executable, "-m", "build", "-qq", "-o", folder, source], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def pi(wheel, tmp_path_factory):
    """The base install, with all that it declares and nothing else."""
    return Environment(tmp_path_factory.mktemp("pi")).install(wheel)


@pytest.fixture(scope="module")
def workstation(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("workstation"))
    return environment.install("--no-deps", wheel).borrow_libraries()


def train_on_bench(environment, bench):
    inputs = [bench / "machine.yaml", bench / "all.csv", "--settings", bench / "quick.yaml"]
    environment.run("spallwatch", "train", *inputs, "--out", "m.spall")
    return environment.folder / "m.spall"


@pytest.fixture(scope="module")
def model(workstation, bench):
    return train_on_bench(workstation, bench)


def write_config(folder, model, source, broker):
    config = {"id": "m", "model": str(model), "state_dir": "state", "mqtt": broker.settings}
    return rig.write_yaml(folder / "agent.yaml", config | {"source": source | {"pace": 100}})


def replayed_faults(environment, model, bench, folder):
    source = {"type": "replay", "manifest": str(bench / "all.csv")}
    with Broker(folder) as broker, Subscriber(broker) as subscriber:
        environment.run("spallwatch", "run", write_config(folder, model, source, broker))
        return [m["model_fault"] for m in subscriber.wait_for_json("spallwatch/m/health", 96)]


def share_right(faults, bench):
    return np.mean(faults == bench_windows(bench).faults)


def bench_windows(bench):
    examples = load_examples(read_manifest(bench / "all.csv"), MACHINE, QUICK)
    return examples[examples.real]


def test_a_wheel_trains_and_its_base_install_runs(pi, model, bench, tmp_path):
    assert share_right(replayed_faults(pi, model, bench, tmp_path), bench) >= 0.95


def test_the_base_install_judges_with_a_machine_file_and_plots_it(pi, bench, tmp_path):
    recording, page = read_manifest(bench / "all.csv")[0].path, tmp_path / "r.html"
    pi.run("spallwatch", "diagnose", bench / "machine.yaml", recording, "--report", page)
    assert "Plotly.newPlot(element" in page.read_text()


def test_a_git_url_trains_and_runs(bench, tmp_path):
    environment = Environment(tmp_path / "from-git")
    environment.install("--no-deps", f"git+{CHECKOUT.as_uri()}").borrow_libraries()
    where = environment.run("python", "-c", "import edge; print(edge.__file__)").stdout
    assert where.startswith(str(environment.folder))
    faults = replayed_faults(environment, train_on_bench(environment, bench), bench, tmp_path)
    assert share_right(faults, bench) >= 0.95


@pytest.mark.parametrize("command", ["train", "evaluate", "demo"])
def test_the_base_install_says_how_to_get_the_trainer(pi, command):
    done = pi.run("spallwatch", command, check=False)
    assert done.returncode == 78
    assert "pip install 'spallwatch[trainer]'" in done.stderr


def test_the_base_install_says_how_to_get_the_fleet_page(pi):
    done = pi.run("spallwatch", "fleet", check=False)
    assert done.returncode == 78
    assert "pip install 'spallwatch[fleet]'" in done.stderr
    assert len(list(pi.folder.glob("lib/*/site-packages/fleet/web/*/live.js"))) == 1


def test_an_unseen_cwru_load_through_the_emulated_chip_to_mosquitto_sub(
    data, workstation, pi, tmp_path
):
    assert pi.run("python", "-c", "import tensorflow", check=False).returncode != 0
    rows = read_manifest(data / "cwru/paper.csv")
    for row in rows:
        manifest = "test.csv" if row.columns["load_hp"] == "1" else "train.csv"
        append_rows(tmp_path / manifest, [row.columns | {"file": row.path}])
    model = tmp_path / "cwru.spall"
    workstation.run(
        "spallwatch", "train", data / "cwru/machine.yaml", tmp_path / "train.csv", "--out", model
    )

    # Each recording holds ten whole seconds.
    conditions = [row.condition for row in read_manifest(tmp_path / "test.csv")]
    expected = np.repeat([name.replace("healthy", "none") for name in conditions], 10)
    inputs = {"vibration": {"channel": 0, "volts_per_unit": 0.2, "zero_volts": 1.65}}
    source = {"type": "ads7841", "emulate": "test.csv", "inputs": inputs}
    with Broker(tmp_path) as broker:
        # A persistent session holds the messages, so the agent need not wait for a listener.
        listen = ["mosquitto_sub", "-h", HOST, "-p", str(broker.port), "-t", "spallwatch/m/health"]
        listen += ["-q", "1", "-c", "-i", "scada", "-W", "60"]
        subprocess.run([*listen, "-E"], check=True)
        pi.run("spallwatch", "run", write_config(tmp_path, model, source, broker))
        lines = subprocess.check_output([*listen, "-C", str(len(expected))]).splitlines()
    faults = [json.loads(line)["model_fault"] for line in lines]
    print(f"{np.sum(faults == expected)} of {len(expected)} windows right")
    assert np.mean(faults == expected) >= 0.95
