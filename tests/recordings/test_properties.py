from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.config import AgentConfig
from edge.errors import InputError
from edge.recordings.manifest import is_manifest, read_manifest
from edge.recordings.manifest.sheet import append_rows
from edge.recordings.summary import summarise
from edge.settings import load_settings
from tests.recordings.helpers import machine, noise, read_all, windows_of
from tests.recordings.writers import WRITERS, csv, lvm

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("write", WRITERS)
@given(
    length=st.integers(200, 900),
    channels=st.integers(1, 4),
    rate_hz=st.sampled_from([1024, 6000, 12_000, 20_480, 25_600, 44_100, 51_200]),
    seed=st.integers(0, 1000),
)
def test_write_then_read_returns_the_samples(
    tmp_path_factory, write, length, channels, rate_hz, seed
):
    path = tmp_path_factory.getbasetemp() / f"round-trip-{write.__name__}"
    samples = np.random.default_rng(seed).normal(size=(length, channels)).round(8)
    write(path, samples, rate_hz)
    recording, read = read_all(path)
    np.testing.assert_array_equal(read, samples)
    assert [channel.rate_hz for channel in recording.channels] == [rate_hz] * channels


def garbled(content, count):
    """Copies with a few bytes changed, half of them in the headers at the start."""
    random = np.random.default_rng(1)
    for number in range(count):
        copy = np.frombuffer(content, np.uint8).copy()
        places = random.integers(min(len(copy), 400) if number % 2 else len(copy), size=3)
        copy[places] = random.integers(256, size=3)
        yield copy.tobytes()


@pytest.mark.parametrize("write", WRITERS)
def test_a_garbled_file_is_read_or_gets_one_message(tmp_path, write):
    path = tmp_path / "garbled"
    write(path, noise(150, 2), 1000)
    for content in garbled(path.read_bytes(), 60):
        path.write_bytes(content)
        try:
            summarise(path)
            windows_of(path, machine("p", "q"), keep_short=True)
        except InputError as error:
            assert str(error).startswith(str(path))
            assert "\n" not in str(error)


@pytest.mark.parametrize("write", [each for each in WRITERS if each not in (csv, lvm)])
def test_a_truncated_file_is_refused(tmp_path, write):
    path = tmp_path / "cut.bin"
    write(path, noise(300, 1), 1000)
    content = path.read_bytes()
    for length in np.linspace(0, len(content) - 9, 23).astype(int):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"cut\.bin"):
            summarise(path)


@pytest.mark.parametrize("write", [csv, lvm])
def test_truncated_text_gives_the_rows_that_are_whole(tmp_path, write):
    path, samples = tmp_path / "cut", noise(300, 2)
    write(path, samples, 1000)
    content = path.read_bytes()
    for length in np.linspace(len(content) / 4, len(content), 23).astype(int):
        path.write_bytes(content[:length])
        read = read_all(path)[1][:-1]
        assert len(read) > 50
        np.testing.assert_array_equal(read, samples[: len(read)])


def test_garbled_manifests_and_configs_raise_nothing_but_input_errors(tmp_path):
    path = tmp_path / "typed"
    manifest = b'file,rpm,time,channels\n"a.csv",1772,2026-03-04T07:43Z,1|2\nb.csv,3,,\n'
    config = (
        b"id: &a x\nmachine: m.yaml\nsource:\n  type: replay\n  manifest: *a\nmqtt: {port: 1}\n"
    )
    refused = 0
    for content in (manifest, config):
        for copy in garbled(content, 400):
            path.write_bytes(bytes(byte % 128 for byte in copy))
            refused += 1
            with suppress(InputError):
                is_manifest(path)
                read_manifest(path) if content is manifest else load_settings(path, AgentConfig)
                refused -= 1
    assert 0 < refused < 800


@given(
    st.lists(st.text("=+-@'\"\t\n,; 01e/#aü", min_size=1).map(str.strip).filter(bool), min_size=1)
)
def test_appended_text_reads_back_the_same(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("manifest") / "all.csv"
    for text in texts:
        append_rows(path, [{"file": text, "bearing": text, "note": text}])
    rows = read_manifest(path)
    assert [(row.file, row.bearing, row.columns["note"]) for row in rows] == [
        (text, text, text) for text in texts
    ]
