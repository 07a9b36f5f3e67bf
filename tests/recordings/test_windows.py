import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from edge.errors import InputError
from edge.machine import Machine
from edge.recordings.manifest import Row, read_manifest
from edge.recordings.npz import write_recording
from edge.recordings.windows import read_windows
from edge.window import DeviceStatus, Flaw, Trace, Window
from tests.recordings import writers
from tests.recordings.helpers import joined, machine, noise, windows_of


@pytest.fixture
def save(tmp_path):
    def save(**arrays):
        np.savez(tmp_path / "a.npz", **arrays)
        return tmp_path / "a.npz"

    return save


@pytest.mark.parametrize(("length", "count"), [(2989, 2), (2990, 3), (3000, 3), (3500, 3)])
def test_a_window_within_one_percent_of_whole_counts(save, length, count):
    assert len(windows_of(save(x=noise(length), fs=1000))) == count


def test_windows_at_an_uneven_rate_lose_and_repeat_nothing(save):
    samples = noise(200_000)
    windows = windows_of(save(x=samples, fs=10_416.67), time_ms=5000, rpm=1772)
    np.testing.assert_array_equal(joined(windows), samples[: round(19 * 10_416.67)])
    assert [w.start_ms for w in windows] == list(range(5000, 24_000, 1000))
    assert [w.continues for w in windows] == [False] + [True] * 18
    assert {w.rpm for w in windows} == {1772}


@pytest.mark.parametrize("hop_s", [0.25, 1.5])
def test_part_of_a_file_with_a_hop(save, hop_s):
    samples = noise(150_000)
    windows = windows_of(save(x=samples, fs=1000), hop_s=hop_s, start_s=130, end_s=134)
    assert [w.start_ms for w in windows] == list(range(130_000, 133_001, int(1000 * hop_s)))
    for window in windows:
        np.testing.assert_array_equal(joined([window]), samples[window.start_ms :][:1000])
        assert not window.continues


def test_a_short_recording_is_kept_only_on_request(save, caplog):
    path = save(x=noise(400), fs=1000)
    assert windows_of(path) == []
    assert "no whole window of 1 s" in caplog.text
    assert [w.duration_s for w in windows_of(path, keep_short=True)] == [0.4]


def test_a_recording_with_no_clean_window_cannot_pass_unnoticed(save):
    path = save(x=np.where(np.arange(2000) % 900, noise(2000), np.nan), fs=1000)
    with pytest.raises(InputError, match="not a number at sample 1, sample 901"):
        windows_of(path, keep_short=True)


def test_a_start_past_the_end_is_refused(save):
    with pytest.raises(InputError, match="ends at 2 s"):
        windows_of(save(x=noise(2000), fs=1000), start_s=3)


def test_the_users_rate_wins_with_a_warning(save, caplog):
    [window] = windows_of(save(x=noise(2000), fs=1000), sample_rate_hz=2000)
    assert window.traces["vibration"].rate_hz == 2000
    assert "own rate is 1000 Hz, but your 2000 Hz is used" in caplog.text


def test_repeated_samples_cannot_show_health(save):
    [window] = windows_of(save(x=np.repeat(noise(50), 20), fs=1000))
    assert [flaw.status for flaw in window.flaws] == [DeviceStatus.OUT_OF_SPECIFICATION]


@pytest.mark.parametrize(
    ("signals", "picks", "expected"),
    [
        ("ab", ("3", "1"), [2, 0]),
        ("ab", ("fe", "X1_DE_time"), [1, 0]),
        ("ab", ("*_time",), [0, 2]),
        (["X2_DE_time", "FE"], None, [2, 1]),
        ("abc", None, [0, 1, 2]),
    ],
)
def test_channels_are_picked_by_number_name_or_pattern(save, signals, picks, expected):
    samples = noise(3, 1000)
    path = save(X1_DE_time=samples[0], FE=samples[1], X2_DE_time=samples[2], fs=1000)
    [window] = windows_of(path, machine(*signals), channels=picks)
    np.testing.assert_array_equal([t.samples for t in window.traces.values()], samples[expected])


@pytest.mark.parametrize(
    ("signals", "cells", "message"),
    [
        ("a", {}, r"has 2 channels \(1 'x', 2 'y'\), but the machine has 1 signal"),
        ("abc", {}, "but the machine has 3 signals"),
        ("ab", {}, "gives no sample rate"),
        ("ya", {}, "'y' is channel 2 of the file but signal 1"),
        ("a", {"channels": ("z",)}, "no channel matches 'z'"),
        ("a", {"channels": ("*",)}, "picks 1 'x', 2 'y'"),
        ("ab", {"channels": ("1", "x")}, "a different channel for each"),
        ("ab", {"sample_rate_hz": 200}, "200 Hz is too slow"),
    ],
)
def test_mistakes_are_found_before_any_window_is_read(save, signals, cells, message):
    row = Row("a.npz", save(x=noise(2000), y=noise(2000)), "all.csv, row 3", **cells)
    with pytest.raises(InputError, match=rf"^all.csv, row 3 \(a.npz\): .*{message}"):
        read_windows(row, machine(*signals))


def test_one_rate_cannot_fit_channels_of_different_lengths(save):
    with pytest.raises(InputError, match="'y' lasts 3 s but 'x' lasts 5 s"):
        windows_of(save(x=noise(5000), y=noise(3000)), machine("a", "b"), sample_rate_hz=1000)


def test_a_missing_file_is_named_with_its_row(tmp_path):
    (tmp_path / "all.csv").write_text("file\ngone.wav\n")
    with pytest.raises(InputError, match=r"all.csv, row 2: .*gone.wav: No such file"):
        read_windows(read_manifest(tmp_path / "all.csv")[0], machine())


@pytest.mark.parametrize(
    ("stated", "kind", "unit", "scale"),
    [
        ("m/s^2", "vibration", "g", 1 / 9.80665),
        ("m s-2", "vibration", "m/s2", 1),
        ("G", "vibration", "m/s2", 9.80665),
        ("mg", "vibration", "g", 0.001),
        ("mA", "current", "A", 0.001),
        ("Volts", "vibration", "raw", 1),
        ("Volts", "vibration", "g", None),
        ("mm/s", "vibration", "g", None),
        ("A", "vibration", "raw", None),
    ],
)
def test_stated_units_are_converted_or_refused(tmp_path, stated, kind, unit, scale):
    path, rig = tmp_path / "a.tdms", machine(unit=unit, kind=kind)
    writers.tdms(path, noise(1000, 1), 1000, stated)
    if scale is None:
        with pytest.raises(InputError, match=f"is in {stated}, which cannot be turned into"):
            windows_of(path, rig)
    else:
        np.testing.assert_allclose(joined(windows_of(path, rig)), noise(1000) * scale)


MOTOR = Machine(
    name="motor",
    bearing={"model": "6203"},
    signals=[
        {"name": "vibration", "kind": "vibration", "unit": "g", "sample_rate_hz": 2000},
        {"name": "file", "kind": "current", "unit": "A", "sample_rate_hz": 1000},
    ],
)


def window(start_ms, seconds=1.0, vibration_hz=2000, **fields):
    random = np.random.default_rng(start_ms)
    rates_hz = {"vibration": vibration_hz, "file": 1010}
    traces = {k: Trace(random.normal(size=round(seconds * hz)), hz) for k, hz in rates_hz.items()}
    return Window(traces, seconds, start_ms, **fields)


def test_our_format_keeps_rates_speeds_flaws_and_gaps(tmp_path):
    clipped = (Flaw(DeviceStatus.OUT_OF_SPECIFICATION, "clipped"),)
    written = [
        window(7000, rpm=1500),
        window(8000, rpm=1490, continues=True, flaws=clipped),
        window(12_000, vibration_hz=2100),
    ]
    write_recording(tmp_path / "a.npz", MOTOR, written)
    read = windows_of(tmp_path / "a.npz", MOTOR, time_ms=7000)
    assert [replace(w, traces={}) for w in read] == [replace(w, traces={}) for w in written]
    for name in ("vibration", "file"):
        np.testing.assert_array_equal(joined(read, name), joined(written, name))
        assert [w.traces[name].rate_hz for w in read] == [w.traces[name].rate_hz for w in written]


def test_our_format_never_joins_across_a_break(tmp_path):
    failed = Window({}, 1, 600, continues=True)
    parts = [window(0, 0.6), failed, window(1600, 0.6, continues=True), window(2200, 0.6)]
    write_recording(tmp_path / "a.npz", MOTOR, parts)
    assert windows_of(tmp_path / "a.npz", MOTOR) == []
    write_recording(tmp_path / "a.npz", MOTOR, [parts[0], window(600, 0.6, continues=True)])
    assert len(windows_of(tmp_path / "a.npz", MOTOR)) == 1


def test_a_newer_format_is_refused_and_never_overwritten(tmp_path):
    path = tmp_path / "a.npz"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("spallwatch.json", json.dumps({"format_version": 2}))
    content = path.read_bytes()
    with pytest.raises(InputError, match="recording format 2"):
        windows_of(path)
    with pytest.raises(InputError, match="recording format 2"):
        write_recording(path, MOTOR, [window(0)])
    assert path.read_bytes() == content
