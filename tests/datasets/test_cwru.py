import csv
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from scipy.io import savemat

from edge.errors import InputError, SpallwatchError
from edge.machine import Machine
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows
from edge.settings import load_settings
from trainer.data import cwru
from trainer.data.cwru import RECORDS


def mat(**variables):
    content = io.BytesIO()
    savemat(content, variables, oned_as="column")
    return content.getvalue()


def record_file(number):
    return mat(**{f"X{number:03d}_DE_time": np.arange(100.0)})


def rows(path):
    with path.open() as file:
        return {row["file"]: row for row in csv.DictReader(file)}


@pytest.fixture
def server():
    """Serves made-up records on loopback. `faults` holds a body and a promised length by path."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if not self.path.startswith("/files/"):
                self.send_error(404)
                return
            whole = record_file(int(self.path.removeprefix("/files/").removesuffix(".mat")))
            body, length = server.faults.get(self.path, (whole, len(whole)))
            self.send_response(200)
            if length:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        server.asked, server.faults = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}/files"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.mark.parametrize("name", ["all", "baseline", "day-one", "paper", "ten-classes"])
def test_real_files_get_the_known_labels_speeds_and_splits(data, tmp_path, name):
    (tmp_path / "recordings").symlink_to(data / "cwru/recordings")
    cwru.write_manifests(tmp_path)
    ours, known = rows(tmp_path / f"{name}.csv"), rows(data / f"cwru/{name}.csv")
    assert ours.keys() == known.keys()
    pairs = {(ours[file].pop("bearing"), known[file].pop("bearing")) for file in ours}
    assert len(pairs) == len(dict(pairs)) == len({theirs for _, theirs in pairs})
    for file in ours:
        assert ours[file] | {"channels": "*_DE_time"} == known[file]


def test_each_record_is_read_from_its_own_variable_at_its_own_rate(tmp_path):
    tone = np.sin(np.arange(96_000))
    (tmp_path / "99.mat").write_bytes(mat(X098_DE_time=tone, X098RPM=1772, X099_DE_time=3 * tone))
    (tmp_path / "100.mat").write_bytes(mat(X100_DE_time=tone, X100_FE_time=9 * tone, X100RPM=1725))
    (tmp_path / "=inner").mkdir()
    (tmp_path / "=inner/3002.mat").write_bytes(mat(X057_DE_time=2 * tone))
    cwru.write_manifests(tmp_path)

    machine = load_settings(tmp_path / "machine.yaml", Machine)
    seen = []
    for row in read_manifest(tmp_path / "all.csv"):
        windows = list(read_windows(row, machine))
        peak = round(windows[0].traces["vibration"].samples.max())
        seen.append((row.file, row.condition, row.rpm, len(windows), peak))
    assert seen == [
        ("99.mat", "healthy", 1750, 2, 3),
        ("100.mat", "healthy", 1725, 2, 1),
        ("./=inner/3002.mat", "inner_race", 1772, 8, 2),
    ]
    assert load_settings(tmp_path / "machine-paper.yaml", Machine).window_s == 0.25


def test_a_second_run_adds_new_records_and_keeps_edited_files(tmp_path, caplog):
    (tmp_path / "105.mat").write_bytes(record_file(105))
    cwru.write_manifests(tmp_path)
    edited = (tmp_path / "day-one.csv").read_text().replace("1797", "1790")
    (tmp_path / "day-one.csv").write_text(edited)
    (tmp_path / "130.mat").write_bytes(record_file(130))
    cwru.write_manifests(tmp_path)
    assert list(rows(tmp_path / "all.csv")) == ["105.mat", "130.mat"]
    assert (tmp_path / "day-one.csv").read_text() == edited
    assert "day-one.csv: kept" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a whole MATLAB file"),
        (record_file(105)[:-50], "not a whole MATLAB file"),
        (mat(X105_FE_time=np.ones(9)), "no drive-end signal"),
    ],
    ids=["empty", "cut", "fan end only"],
)
def test_a_bad_file_is_named_and_nothing_is_written(tmp_path, content, cause):
    (tmp_path / "105.mat").write_bytes(content)
    with pytest.raises(InputError, match=rf"105\.mat: .*{cause}"):
        cwru.write_manifests(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["105.mat"]


def test_a_folder_without_records_gets_one_message(spallwatch, tmp_path):
    done = spallwatch("dataset", "cwru", tmp_path)
    assert done.returncode == InputError.exit_code
    assert "--download" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_the_command_downloads_what_is_missing(spallwatch, server, tmp_path):
    (tmp_path / "97.mat").write_bytes(record_file(97))
    done = spallwatch("dataset", "cwru", tmp_path, "--download", "--base-url", server.url + "/")
    assert done.returncode == 0, done.stderr
    assert "/files/97.mat" not in server.asked
    assert (tmp_path / "recordings/100.mat").read_bytes()[128:] == record_file(100)[128:]
    assert len(rows(tmp_path / "all.csv")) == 64
    assert "63 of 63" in done.stderr
    assert "Case Western Reserve University" in done.stdout


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((record_file(99), 5000), "cut off"),
        ((record_file(99)[:-50], None), "not a whole MATLAB file"),
        ((b"<html>Please sign in</html>" * 9, None), "not a whole MATLAB file"),
    ],
    ids=["short of its length", "cut, with no length", "a web page"],
)
def test_a_failed_download_leaves_whole_files_only_and_resumes(server, tmp_path, fault, cause):
    server.faults["/files/99.mat"] = fault
    with pytest.raises(SpallwatchError, match=rf"/files/99\.mat: {cause}"):
        cwru.download(tmp_path, server.url)
    assert {path.name for path in (tmp_path / "recordings").iterdir()} == {"97.mat", "98.mat"}

    server.faults.clear()
    server.asked.clear()
    cwru.download(tmp_path, server.url)
    assert server.asked == [f"/files/{record.file_name}" for record in RECORDS[2:]]


def test_a_wrong_base_url_is_named(server, tmp_path):
    with pytest.raises(SpallwatchError, match=r"/other/97\.mat: Not Found"):
        cwru.download(tmp_path, server.url.replace("files", "other"))
    with pytest.raises(InputError, match="not a web address"):
        cwru.download(tmp_path, "files")
    assert not list(tmp_path.iterdir())
