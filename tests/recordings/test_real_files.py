import pytest

from edge.errors import InputError
from edge.machine import Machine
from edge.recordings.manifest import read_manifest
from edge.recordings.summary import summarise
from edge.recordings.windows import read_windows
from edge.settings import load_settings
from tests.recordings.helpers import joined, machine, windows_of


@pytest.mark.parametrize(
    ("name", "channels", "samples", "rate_hz", "std"),
    [
        ("labview-three-channels.lvm", 3, 16_384, 1024, 0.20321),
        ("labview-decimal-comma.lvm", 2, 10, 25_600, 0.195484),
        ("time-binary.uff", 1, 79_292, 65_536, 0.0143444),
        ("time-ascii.uff", 1, 13, 20_000, 0.724951),
        ("seven-channels.tdms", 7, 2000, 50_000, 0.177952),
        ("2004.04.18.02.42.55", 4, 20_480, None, 0.00114278),
        ("long-first-row.csv", 3, 40_000, 20_000, 0.0206901),
        ("fan-200hz.csv", 3, 200, None, 0.0102466),
        ("title-rows.csv", 3, 2000, 2000, 3.0),
    ],
)
def test_real_files(data, name, channels, samples, rate_hz, std):
    summary = summarise(data / "formats" / name)
    assert [each.samples for each in summary.channels] == [samples] * channels
    assert summary.sample_rate_hz == rate_hz
    assert summary.channels[0].std == pytest.approx(std, rel=1e-5)
    assert len(summary.warnings) == (rate_hz is None)


def test_signals_beside_clock_columns_are_picked_by_number(data):
    path, rig = data / "formats/clock-columns.csv", machine("a", "b", window_s=0.2)
    windows = windows_of(path, rig, keep_short=True, channels=("5", "6"), sample_rate_hz=25_600)
    assert len(joined(windows, "b")) == 2560
    assert joined(windows, "a").std() == pytest.approx(0.403216, rel=1e-5)


def test_real_files_that_hold_no_usable_waveform(data):
    with pytest.raises(InputError, match="a spectrum, not a waveform"):
        summarise(data / "formats/spectrum.uff")
    assert "98 % of its rows repeat" in summarise(data / "formats/repeated-rows.csv").warnings[-1]
    assert "too slow" in summarise(data / "formats/fan-200hz.csv", 200).warnings[0]


@pytest.mark.parametrize(
    ("rig", "count"), [("adi", 144), ("cwru", 612), ("hit", 96), ("ims", 392), ("uestc", 140)]
)
def test_each_rig_reads_without_a_warning(data, caplog, rig, count):
    rig_machine = load_settings(data / rig / "machine.yaml", Machine)
    rows = read_manifest(data / rig / "day-one.csv")
    flaws = [window.flaws for row in rows for window in read_windows(row, rig_machine)]
    assert flaws == [()] * count
    assert not caplog.records
