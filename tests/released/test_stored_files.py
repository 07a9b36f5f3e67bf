"""Files as a release wrote them must open whole in every later one. Never write these again.

In format-1, an agent learned a simulated motor for 26 windows, then warned of a 5 mm hole in its
outer race for 12, with no broker. The recording is one more second of that bearing.
"""

import json
import shutil
from pathlib import Path

import pytest

from harness import rig
from harness.broker import Broker, Subscriber

STORED = Path(__file__).with_name("format-1")
AGENT_ID = "bar"
CWRU = {98: 48_000, 186: 12_000, 170: 12_000, 198: 12_000}  # one of each class, with its rate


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


@pytest.fixture
def released(data):
    return data.parent / "released/046af74"


def test_a_released_state_folder_opens_whole(spallwatch, data, released, tmp_path):
    facts = json.loads((released / "facts.json").read_text())
    shutil.copytree(released / "state", tmp_path / "state", copy_function=shutil.copyfile)
    for folder in (tmp_path / "state", *(tmp_path / "state").rglob("*/")):
        folder.chmod(0o755)
    state, model = tmp_path / "state/playback", released / "model.spall"
    kept = spallwatch("diagnose", model, state / "kept/manifest.csv", "--json", check=True)
    assert len(kept.stdout.splitlines()) == facts["kept"]

    header = "file,rpm,sample_rate_hz,channels,end_s"
    rows = [f"{data}/cwru/recordings/{n}.mat,1772,{hz},*_DE_time,10" for n, hz in CWRU.items()]
    (tmp_path / "rows.csv").write_text("\n".join([header, *rows]))
    source = {"type": "replay", "manifest": "rows.csv", "pace": 100}
    config = {"id": AGENT_ID, "model": str(model), "state_dir": "state", "source": source}
    with Broker(tmp_path) as broker, Subscriber(broker) as subscriber:
        path = rig.write_yaml(tmp_path / "a.yaml", config | {"mqtt": broker.settings})
        assert spallwatch("run", path).returncode == 0
        history = subscriber.wait_for_json(f"spallwatch/{AGENT_ID}/history", facts["waiting"])
        healths = subscriber.wait_for_json(f"spallwatch/{AGENT_ID}/health", len(facts["classes"]))
    assert [(m["boot_id"], m["seq"]) for m in history] == [(facts["boot_id"], n) for n in range(40)]
    assert [health["model_fault"] for health in healths] == facts["classes"]
    first = healths[0]
    assert (first["state"], first["fault"], first["learning_percent"]) == (
        "alarm",
        "inner_race",
        100,
    )
    assert abs(first["rise_db"]) < 3
    assert f'"agent_id": "{AGENT_ID}"' in (state / "alarm.json").read_text()
