import subprocess
from contextlib import ExitStack

import pytest

from harness import rig
from harness.broker import Broker, Subscriber
from tests.service.site import MACHINE, Site


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """Simulated: healthy.csv, the same and then damage in failing.csv, and a baseline model."""
    folder = tmp_path_factory.mktemp("recordings")
    healthy = rig.stretch(MACHINE, "healthy", 60)
    rig.add_recording(folder / "healthy.csv", MACHINE, healthy, condition="healthy")
    rig.add_recording(folder / "failing.csv", MACHINE, healthy)
    rig.add_recording(folder / "failing.csv", MACHINE, rig.stretch(MACHINE, "outer_race", 60))
    arguments = [rig.write_machine(folder, MACHINE), folder / "healthy.csv", "--baseline-only"]
    subprocess.run([*rig.SPALLWATCH, "train", *arguments, "--out", folder / "m.spall"], check=True)
    return folder


@pytest.fixture
def site(tmp_path, recordings):
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(tmp_path))
        yield Site(tmp_path, recordings, broker, stack.enter_context(Subscriber(broker)), stack)
