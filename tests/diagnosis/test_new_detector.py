"""A detector is one function and one entry in a list."""

import json

from edge.diagnosis.detectors import DETECTORS
from edge.diagnosis.detectors.findings import Evidence
from edge.model.model_file import save_model
from edge.recordings.npz import write_recording
from harness.motor import MACHINE, louder, model, windows
from spallwatch.cli.diagnose import diagnose


def overall_level(recent, reference, bearing):
    if reference is None:
        return []
    rise_db = float((recent[-1].indicators["total"] - reference.levels_db["total"]).max())
    text = f"the overall level is up by {rise_db:.0f} dB"
    return [Evidence(bearing, "overall level", rise_db, rise_db / 2, text, fault="cage")]


def test_a_new_detector_reaches_the_message_and_the_report(tmp_path, monkeypatch, capsys):
    save_model(tmp_path / "model.spall", model())
    write_recording(tmp_path / "a.npz", MACHINE, [louder(window, 4) for window in windows(7)])

    def last_message():
        files, report = [str(tmp_path / "a.npz")], tmp_path / "report.html"
        diagnose(tmp_path / "model.spall", files, as_json=True, windows=True, report=report)
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    assert last_message()["state"] == "healthy"
    monkeypatch.setitem(DETECTORS, "bearing", [*DETECTORS["bearing"], overall_level])
    message = last_message()
    assert (message["state"], message["fault"]) == ("warning", "cage")
    assert "the overall level is up by 4 dB" in message["reason"]
    assert "the overall level is up by 4 dB" in (tmp_path / "report.html").read_text()
