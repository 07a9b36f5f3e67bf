"""Files as a release wrote them must open whole in every later one. Never write these again.

In format-1, an agent learned a simulated motor for 26 windows, then warned of a 5 mm hole in its
outer race for 12, with no broker. The recording is one more second of that bearing.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests import rig
from tests.broker import Broker, Subscriber

STORED = Path(__file__).with_name("format-1")


def test_a_stored_model_reads_a_stored_recording_as_it_did(spallwatch):
    arguments = (STORED / "model.spall", STORED / "recording.npz", "--json", "--windows")
    messages = [json.loads(line) for line in spallwatch("diagnose", *arguments).stdout.splitlines()]
    assert [(m["model_fault"], m["model_severity"]) for m in messages] == [("outer_race", 5)] * 2
    assert [m["novelty"] for m in messages] == pytest.approx([0.920, 0.436], rel=0.05)
    assert [m["vibration_rms_g"] for m in messages] == pytest.approx([0.3619, 0.3677], rel=1e-3)
    assert [m["outer_race_db"] for m in messages] == pytest.approx([15.9, 18.7], abs=0.5)


def test_an_agent_takes_up_a_stored_baseline_alarm_and_outbox(spallwatch, tmp_path):
    shutil.copytree(STORED, tmp_path / "state/playback")
    (tmp_path / "again.csv").write_text(f"file\n{STORED / 'recording.npz'}\n")
    source = {"type": "replay", "manifest": "again.csv", "pace": 100}
    config = {"id": "old", "model": str(STORED / "model.spall"), "state_dir": "state"}
    with Broker(tmp_path) as broker, Subscriber(broker) as subscriber:
        path = rig.write_yaml(
            tmp_path / "a.yaml", config | {"source": source, "mqtt": broker.settings}
        )
        assert spallwatch("run", path).returncode == 0
        history = subscriber.wait_for_json("spallwatch/old/history", 38)
        first = subscriber.wait_for_json("spallwatch/old/health")[0]
    assert [message["seq"] for message in history] == list(range(38))
    assert (first["state"], first["fault"], first["device_status"]) == ("warning", "outer_race", 0)
    assert first["learning_percent"] == 100
    assert first["rise_db"] == pytest.approx(15.5, abs=1.5)
