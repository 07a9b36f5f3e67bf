"""The folder that `fetch` fills."""

import json

import pytest

from edge.errors import SpallwatchError
from edge.messages.command import FetchCommand
from edge.recordings.manifest import read_manifest
from edge.storage.kept.fetched import Fetcher, Saved, save_fetched
from edge.storage.kept.folder import SnapshotFolder
from harness import rig
from harness.broker import wait_until
from tests.service.site import MACHINE


@pytest.fixture
def files(tmp_path):
    """What an agent offers of a sample, and of an alarm that was labelled on the Pi."""
    kept = SnapshotFolder(tmp_path / "kept", MACHINE, 10**8)
    for kind in ("alarm", "sample"):
        kept.add(kind, [rig.stretch(MACHINE, "healthy", 0.5)])
    manifest = kept.folder / "manifest.csv"
    manifest.write_text(manifest.read_text().replace(".npz,", ".npz,cage", 1))
    fetcher = Fetcher(kept.folder)
    fetcher.begin(FetchCommand(sender="ann"), MACHINE)
    _, job = wait_until(lambda: next(fetcher.finished(), None))
    return [each if isinstance(each, bytes) else each.read_bytes() for each in job.result()]


def test_labels_from_the_pi_go_first_and_a_second_fetch_adds_nothing(files, tmp_path):
    out = tmp_path / "out"
    assert save_fetched(out, "pump", files.__getitem__, {"condition": "healthy"}) == Saved(2, 0, 0)
    assert save_fetched(out, "pump", files.__getitem__, {"condition": "ball"}) == Saved(0, 0, 2)
    rows = read_manifest(out / "manifest.csv")
    assert [row.condition for row in rows] == ["cage", "healthy"]
    assert [row.path.read_bytes() for row in rows] == files[1:]


def test_a_damaged_recording_is_not_saved(files, tmp_path):
    files[2] = files[2][:500] + bytes(10) + files[2][510:]
    with pytest.raises(SpallwatchError, match="fails its checksum"):
        save_fetched(tmp_path / "out", "pump", files.__getitem__, {})
    assert len(read_manifest(tmp_path / "out/manifest.csv")) == 1


def test_an_agent_names_no_path(files, tmp_path):
    listing = json.loads(files[0])
    listing["recordings"][0]["name"] = "../elsewhere.npz"
    with pytest.raises(SpallwatchError, match="cannot read"):
        save_fetched(tmp_path / "out", "pump", lambda _: json.dumps(listing).encode(), {})
    assert not (tmp_path / "out").exists()
