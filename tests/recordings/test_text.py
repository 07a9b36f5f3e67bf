import numpy as np
import pytest

from edge.errors import InputError
from edge.recordings.formats import text
from edge.recordings.summary import summarise
from tests.recordings.helpers import joined, machine, noise, read_all, windows_of

SAMPLES = noise(400, 2)
HEADER = "time,x (g),y [m/s²]\n"
BODY = "".join(f"{n / 2000:.4f},{x},{y}\n" for n, (x, y) in enumerate(SAMPLES))
CLEAN = HEADER + BODY


def saved(tmp_path, content):
    path = tmp_path / "recording.dat"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def each_row(change, content=CLEAN):
    return "".join(change(row) + "\n" for row in content.splitlines())


def quoted(row):
    return ",".join(f'"{cell}"' for cell in row.split(","))


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "comma and space": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted": each_row(quoted),
    "quoted decimal commas": each_row(quoted).replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n"),
    "rows of separators": CLEAN.replace("\n", "\n,,\n", 50),
    "trailing separators": each_row(lambda row: row + ",,"),
    "leading empty column": each_row(lambda row: "," + row),
    "titles": "Pump 7, drive end\nSpeed,1772\nSample rate: 2 kHz\n\n" + CLEAN,
    "title under the header": HEADER + "Gain,1,10\n" + BODY,
    "commented header": "# " + CLEAN,
    "units row": "time,x,y\ns,g,m/s²\n" + BODY,
    "one unit in a title": "Unit: g\n" + CLEAN.replace("x (g)", "x"),
    "footer": CLEAN + "Total,1.5,2.5\n\nEnd of data\n",
    "remarks column": HEADER.replace("\n", ",Comment\n") + each_row(lambda row: row + ",", BODY),
    "text column": each_row(lambda row: "run A," + row),
    "minus sign": CLEAN.replace("-", "−"),
    "counter": "sample," + HEADER + "".join(f"{n},{r}\n" for n, r in enumerate(BODY.splitlines())),
    "time last": each_row(lambda row: ",".join(row.split(",")[1:] + row.split(",")[:1])),
    "milliseconds": HEADER.replace("time", "Time (ms)")
    + "".join(f"{n / 2},{x},{y}\n" for n, (x, y) in enumerate(SAMPLES)),
    "full-width brackets": "时间\uff08ms\uff09,x\uff08g\uff09,y\uff3bm/s²\uff3d\n"
    + "".join(f"{n / 2},{x},{y}\n" for n, (x, y) in enumerate(SAMPLES)),
    "full-width units row": "time,x,y\n\uff08s\uff09,\uff08g\uff09,\uff08m/s²\uff09\n" + BODY,
    "ISO times": HEADER + each_row(lambda row: "2026-03-04T07:43:0" + row, BODY),
    "local times": HEADER + each_row(lambda row: "03/04/2026 7:43:0" + row, BODY),
    "Unix times": HEADER + each_row(lambda row: "177261018" + row, BODY),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_save_it_reads_like_the_clean_file(tmp_path, form):
    path = saved(tmp_path, FORMS[form])
    [window] = windows_of(path, machine("x", "y", unit="g"), keep_short=True)
    assert len(summarise(path).channels) == 2
    assert window.traces["x"].rate_hz == 2000
    np.testing.assert_array_equal(window.traces["x"].samples, SAMPLES[:, 0])
    np.testing.assert_allclose(window.traces["y"].samples, SAMPLES[:, 1] / 9.80665)


@pytest.mark.parametrize("header", ["", "accel\n"])
def test_one_column_with_decimal_commas_is_one_channel(tmp_path, header):
    content = header + "".join(f"{x}\n".replace(".", ",") for x in SAMPLES[:, 0])
    np.testing.assert_array_equal(read_all(saved(tmp_path, content))[1], SAMPLES[:, :1])


@pytest.mark.parametrize("index", ["", "{},"])
def test_whole_numbers_are_channels_and_a_counter_gives_no_rate(tmp_path, index):
    counts = (SAMPLES * 300).astype(int)
    content = "".join(f"{index.format(n)}{x},{y}\n" for n, (x, y) in enumerate(counts))
    recording, samples = read_all(saved(tmp_path, content))
    np.testing.assert_array_equal(samples, counts)
    assert recording.channels[0].rate_hz is None


def test_column_numbers_as_a_header_are_not_samples(tmp_path):
    content = "0,1\n" + "".join(f"{x},{y}\n" for x, y in SAMPLES)
    np.testing.assert_array_equal(read_all(saved(tmp_path, content))[1], SAMPLES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no column of numbers"),
        ("Notes\n" * 5 + "signals:\nwindow: 1.0\nend:\n", "no column of numbers"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (bytes(range(256)), "format is not known"),
        (CLEAN.replace(".", ","), "commas both separate its columns and mark its decimals"),
        ("1,234\t12\n" * 20, "may mark decimals or thousands"),
        ("0,5;1.234,5\n" * 20, "'1.234,5' is not a plain number"),
        ("0.5 g,1.5\n" * 20, "'0.5 g' is not a plain number"),
        (CLEAN.replace("time", "Frequency (Hz)"), "a spectrum, not a waveform"),
        ("time,x (m/s2)\n" + BODY, "do not line up"),
        ("time Accel X (m/s2) y\n" + BODY.replace(",", " "), "do not line up"),
        ("0.5," * 40_000, "a row is over the limit"),
        (("0.5," * 1025 + "\n") * 3, "1025 channels are over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_text_gets_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        summarise(saved(tmp_path, content))


def timed(times, form="{:.6f}"):
    samples = noise(len(times))
    rows = (f"{form.format(time)},{x}\n" for time, x in zip(times, samples, strict=True))
    return "time,x\n" + "".join(rows), samples


@pytest.mark.parametrize("rate_hz", [1024, 6000, 8000, 12_000, 25_600, 51_200])
@pytest.mark.parametrize("form", ["{:.3f}", "{:.4f}", "{:.6f}", "{:.5g}"])
def test_rounded_times_give_the_rate_and_no_false_gap(tmp_path, rate_hz, form):
    summary = summarise(saved(tmp_path, timed(np.arange(20_000) / rate_hz, form)[0]))
    assert summary.sample_rate_hz == rate_hz
    assert summary.warnings == []


@pytest.mark.parametrize("block", [2**20, 3000, 3001])
@pytest.mark.parametrize("lost", [1, 300])
def test_a_gap_costs_only_the_window_that_it_touches(tmp_path, caplog, monkeypatch, block, lost):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block)
    content, samples = timed(np.delete(np.arange(4000), range(1500, 1500 + lost)) / 1000, "{:.3f}")
    windows = windows_of(saved(tmp_path, content))
    assert [(w.start_ms, w.continues) for w in windows] == [
        (0, False),
        (1500 + lost, False),
        (2500 + lost, True),
    ]
    np.testing.assert_array_equal(joined(windows[1:]), samples[1500:3500])
    assert "the time jumps at row 1502" in caplog.text


def test_bursts_of_samples_keep_their_own_rate(tmp_path):
    content, _ = timed((np.arange(40)[:, None] * 60 + np.arange(128) / 2560).ravel())
    summary = summarise(saved(tmp_path, content))
    assert summary.sample_rate_hz == 2560
    assert summary.warnings[0].endswith("row 642 and 34 more")


def test_a_clock_that_starts_again_is_a_gap(tmp_path):
    content, _ = timed(np.tile(np.arange(1500) / 1000, 2))
    assert [w.start_ms for w in windows_of(saved(tmp_path, content))] == [0, 1500]


def test_a_rate_that_changes_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 5000)
    content, _ = timed(np.r_[np.arange(2000) / 1000, 2 + np.arange(4000) / 2000])
    with pytest.raises(InputError, match="the time step changes"):
        windows_of(saved(tmp_path, content))


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "inf", "9.9e37", "oops"])
@pytest.mark.parametrize("block", [2**20, 3000])
def test_a_bad_cell_is_reported_by_row(tmp_path, caplog, monkeypatch, cell, block):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block)
    content, samples = timed(np.arange(3000) / 1000)
    rows = content.splitlines()
    rows[1501] = f"1.500000,{cell}"
    rows.insert(10, "")
    windows = windows_of(saved(tmp_path, "\n".join(rows)))
    assert [(w.start_ms, w.continues) for w in windows] == [(0, False), (2000, False)]
    np.testing.assert_array_equal(joined(windows[1:]), samples[2000:])
    assert "'x' is empty or not a number at row 1503." in caplog.text


@pytest.mark.parametrize("cell", ["", "n/a", "about 0"])
def test_a_bad_first_row_does_not_hide_the_units(tmp_path, cell):
    summary = summarise(saved(tmp_path, CLEAN.replace("0.0000,", f"{cell},", 1)))
    assert [channel.unit for channel in summary.channels] == ["g", "m/s²"]


def test_a_named_column_with_no_values_keeps_its_place(tmp_path):
    content = "x,y,z\n" + "".join(f"{x},,{z}\n" for x, z in SAMPLES)
    summary = summarise(saved(tmp_path, content))
    assert [(each.name, each.samples) for each in summary.channels] == [
        ("x", 400),
        ("y", 0),
        ("z", 400),
    ]


def test_a_title_that_contradicts_the_times_leaves_the_rate_unknown(tmp_path):
    summary = summarise(saved(tmp_path, "Sample rate,5000\n" + CLEAN))
    assert summary.sample_rate_hz is None
    assert "it states both 2000 and 5000 Hz" in summary.warnings


@pytest.mark.parametrize(
    ("row", "holes"),
    [("0.1,oops", "y"), ("ERR,0.1", "x"), ("OVER,OVER", "xy"), ("n/a,#NUM!", "xy")],
)
def test_a_word_in_the_first_row_is_reported_like_any_other(tmp_path, row, holes):
    content = f"x (g),y (g)\n{row}\n" + "".join(f"{x},{y}\n" for x, y in SAMPLES)
    summary = summarise(saved(tmp_path, content), 2000)
    assert [each.name for each in summary.channels] == ["x (g)", "y (g)"]
    assert summary.warnings == [f"'{name} (g)' is empty or not a number at row 2" for name in holes]


@pytest.mark.parametrize("headings", ["x (g),y (m/s2)", "x,y\ng,m/s2"])
def test_a_title_of_numbers_does_not_hide_the_units(tmp_path, headings):
    content = f"run,rows\n7,400\n{headings}\n" + "".join(f"{x},{y}\n" for x, y in SAMPLES)
    recording, samples = read_all(saved(tmp_path, content))
    assert [each.unit for each in recording.channels] == ["g", "m/s2"]
    np.testing.assert_array_equal(samples, SAMPLES)


@pytest.mark.parametrize(
    ("unit", "in_g"), [("µg", 1e-6), ("m.s-2", 1 / 9.80665), ("m/s^2 rms", 1 / 9.80665)]
)
def test_rarer_spellings_of_acceleration_are_converted(tmp_path, unit, in_g):
    path = saved(tmp_path, CLEAN.replace("(g)", f"({unit})"))
    [window] = windows_of(path, machine("x", "y", unit="g"), keep_short=True)
    np.testing.assert_allclose(window.traces["x"].samples, SAMPLES[:, 0] * in_g)


@pytest.mark.parametrize("heading", ["x (mm/s RMS)", "x [in/s pk]", "x_mm_s", "x (deg/s)"])
def test_a_velocity_is_never_taken_for_acceleration(tmp_path, heading):
    with pytest.raises(InputError, match="cannot be turned into vibration in g"):
        windows_of(saved(tmp_path, CLEAN.replace("x (g)", heading)), machine("x", "y", unit="g"))
