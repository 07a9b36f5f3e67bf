"""Publishing as `spallwatch run` does it, on a replay of noise."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from harness.broker import PATIENCE_S, wait_until
from harness.samples import (
    HEALTH,
    HISTORY,
    INFO,
    STATE,
    STATUS,
    assert_fits_schema,
    retained,
    seqs,
    wait_for_every_seq,
)
from tests.publish.sparkplug_host import audit, rows

WINDOWS = 40


@pytest.fixture
def config(tmp_path):
    def write(endpoint, pace=1000, **mqtt):
        np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(0, 0.1, WINDOWS * 8000))
        (tmp_path / "all.csv").write_text("file,rpm,sample_rate_hz\nnoise.npy,1500,8000\n")
        signals = [{"name": "vib", "kind": "vibration", "unit": "g", "sample_rate_hz": 8000}]
        machine = {"name": "pump", "bearing": {"model": "6203"}, "window_s": 1, "signals": signals}
        (tmp_path / "machine.yaml").write_text(json.dumps(machine))
        agent = {
            "id": "pump",
            "machine": "machine.yaml",
            "state_dir": "state",
            "source": {"type": "replay", "manifest": "all.csv", "pace": pace},
            "mqtt": endpoint.settings | mqtt,
        }
        (tmp_path / "agent.yaml").write_text(json.dumps(agent))
        return tmp_path / "agent.yaml"

    return write


def test_a_fast_replay_is_all_live_and_fits_the_schema(broker, subscriber, config, spallwatch):
    result = spallwatch("run", config(broker))
    assert result.returncode == 0, result.stderr
    assert subscriber.wait_for(STATUS, 2) == [b"online", b"offline"]
    assert (seqs(subscriber, HEALTH), seqs(subscriber, HISTORY)) == (list(range(WINDOWS)), [])
    for message in subscriber.json(HEALTH):
        assert_fits_schema(message)
    state = json.loads(retained(broker, STATE))
    assert state["bearing_state_code"] == subscriber.json(HEALTH)[-1]["bearing_state_code"]
    assert "signals" in json.loads(retained(broker, INFO))


def test_a_replay_in_sparkplug_keeps_the_rules(proxy, config, spallwatch):
    result = spallwatch("run", config(proxy, format="sparkplug"))
    assert result.returncode == 0, result.stderr
    live = rows(audit(proxy.streams), historical=False)
    assert list(live) == list(range(WINDOWS))
    assert_fits_schema(live[WINDOWS - 1])


def test_a_replay_outlasts_a_cut_link(proxy, subscriber, config):
    command = [sys.executable, "-m", "spallwatch", "run", config(proxy, pace=10, keepalive_s=1)]
    with subprocess.Popen(command) as agent:
        try:
            subscriber.wait_for(HEALTH)
            proxy.cut()
            assert agent.wait(PATIENCE_S) == 0
        finally:
            agent.kill()
    wait_for_every_seq(subscriber, WINDOWS)
    assert seqs(subscriber, HISTORY)


def test_sigterm_says_offline(broker, subscriber, config):
    with subprocess.Popen(
        [sys.executable, "-m", "spallwatch", "run", config(broker, pace=1)]
    ) as agent:
        try:
            subscriber.wait_for(HEALTH)
            agent.send_signal(signal.SIGTERM)
            assert agent.wait(PATIENCE_S) == 0
        finally:
            agent.kill()
    wait_until(lambda: subscriber.payloads(STATUS) == [b"online", b"offline"])
