"""Exports that once gave a wrong verdict or a wrong cause, each in several forms."""

import bz2
import gzip
import json
import lzma
import re

import numpy as np
import pytest
import soundfile

import spallwatch as sw
from edge.commissioning.draft import draft, survey
from edge.errors import InputError
from edge.features.quality import find_flaws
from edge.machine import Machine
from edge.recordings.sense import LABEL_ROWS, SpreadRows
from edge.recordings.summary import summarise
from edge.window import DeviceStatus
from harness.motor import MACHINE, OUTER, windows
from tests.recordings import writers
from tests.recordings.helpers import joined, machine, noise, read_all, windows_of

RATE_HZ = 2000
TIMES_S = np.arange(4000) / RATE_HZ
NOISE = noise(4000)


@pytest.fixture
def save(tmp_path):
    def write(heading, *columns):
        rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
        (tmp_path / "a.csv").write_text("\n".join([heading, *rows]) + "\n")
        return tmp_path / "a.csv"

    return write


def flaws_of(path, **signal):
    rig = machine(**signal)
    return [flaw for window in windows_of(path, rig) for flaw in find_flaws(window, rig)]


@pytest.mark.parametrize(
    ("bits", "std", "mean", "step"),
    [
        (8, 9, 0, 1),
        (12, 14, 3, 1),
        (16, 14, -30, 1),
        (16, 5000, 0, 1),
        (16, 20, 0, 16),
        (24, 9e3, 0, 1),
        (32, 50, 0, 1),
    ],
)
@pytest.mark.parametrize("slip", ["without their sign", "as signed"])
def test_counts_get_their_sign_back(save, caplog, bits, std, mean, step, slip):
    counts, half = step * np.rint(mean + std * NOISE).astype(int), 2 ** (bits - 1)
    logged = counts % (2 * half) - half * (slip == "as signed")
    path = save("t,x", TIMES_S, logged)
    np.testing.assert_array_equal(joined(windows_of(path)), counts)
    assert f"{bits}-bit counts that wrap around because they were logged {slip}" in caplog.text
    assert summarise(path).channels[0].std == pytest.approx(counts.std())


def test_a_window_that_is_all_negative_makes_no_step(save):
    counts = np.rint(14 * NOISE - 200 * (TIMES_S < 1)).astype(int)
    taken = windows_of(save("t,x", TIMES_S, counts % 2**16))
    assert [each.traces["vibration"].samples.std() for each in taken] == pytest.approx(
        [14, 14], 0.1
    )


@pytest.mark.parametrize("scale", [1 / 16384, 3.9])
def test_a_wrap_that_was_scaled_is_named(save, scale):
    flaws = flaws_of(save("t,x", TIMES_S, np.rint(14 * NOISE) % 2**16 * scale))
    assert [(f.status, "wraps around" in f.reason) for f in flaws] == [
        (DeviceStatus.FAILURE, True)
    ] * 2


@pytest.mark.parametrize(
    "counts",
    [
        2048 + 300 * NOISE,
        (2048 + 2500 * NOISE).clip(0, 4095),
        2047 + 2040 * np.sin(2 * np.pi * 50 * TIMES_S) + NOISE,
        10 * NOISE + 4000 * (np.arange(4000) % 113 == 0),
    ],
    ids=["offset", "clipped", "full sine", "spikes"],
)
def test_true_counts_are_left_alone(save, counts):
    path = save("t,x", TIMES_S, np.rint(counts))
    np.testing.assert_array_equal(joined(windows_of(path)), np.rint(counts))
    assert not any("wraps" in each.reason for each in flaws_of(path))


def with_calibration(path, text, *, is_last=False):
    content, chunk = path.read_bytes(), b"CAL1" + len(text).to_bytes(4, "little") + text
    at = len(content) if is_last else content.index(b"data")
    body = content[8:at] + chunk + content[at:]
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)


@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize(
    ("text", "unit", "full_scales"),
    [
        (b"333D01 10012343300065000260101", "g", [855_400 / 33_000, 855_400 / 65_000]),
        (b"485B39 200123408388600419430260101", "V", [10, 20]),
        (b"485B39 300123408388600419430260101", "V", [0.5, 1]),
        (b"333D01 10012340000000000260101", "full scale", [1, 1]),
    ],
)
def test_a_usb_sensors_calibration_is_applied(tmp_path, text, unit, full_scales, is_last):
    path, samples = tmp_path / "a.wav", noise(1000, 2) / 8
    soundfile.write(path, samples, 8000, "PCM_24")
    with_calibration(path, text, is_last=is_last)
    recording, read = read_all(path)
    assert [each.unit for each in recording.channels] == [unit] * 2
    np.testing.assert_allclose(read, samples * full_scales, atol=1e-4)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "AIFF", "CAF", "W64"])
def test_a_sound_files_integers_are_read_but_are_no_g(tmp_path, format):
    soundfile.write(path := tmp_path / "a", NOISE / 8, RATE_HZ, "PCM_16", format=format)
    np.testing.assert_allclose(joined(windows_of(path)), NOISE / 8, atol=2**-15)
    with pytest.raises(InputError, match="a fraction of full scale"):
        windows_of(path, machine(unit="g"))


@pytest.mark.parametrize(
    ("headings", "means", "unit", "cause"),
    [
        ("z", [9.81], "g", "gravity in m/s2"),
        ("z (g)", [-9.6], "g", "gravity in m/s2"),
        ("x,y,z", [5.6, -5.6, 5.7], "g", "gravity in m/s2"),
        ("z", [1003], "g", "gravity in mg"),
        ("x,z", [0.02, 0.99], "m/s2", "gravity in g"),
        ("z", [2048], "g", "counts or volts"),
        ("z", [1], "g", None),
        ("z (m/s2)", [9.81], "g", None),
        ("z (mg)", [1000], "m/s2", None),
        ("x (m/s2)", [1], "m/s2", None),
        ("x,z", [1, 9.76], "m/s2", None),
        ("z (g)", [40], "g", None),
        ("z", [9.81], "raw", None),
    ],
)
def test_gravity_shows_a_wrong_unit(save, headings, means, unit, cause):
    path = save(f"t,{headings}", TIMES_S, *(mean + NOISE / 20 for mean in means))
    rig = machine(*"pqr"[: len(means)], unit=unit)
    if cause:
        with pytest.raises(InputError, match=cause):
            windows_of(path, rig)
    else:
        assert len(windows_of(path, rig)) == 2


@pytest.mark.parametrize("time_constant_s", [0.02, 0.3, 3])
@pytest.mark.parametrize("bias_g", [-10, 1000])
def test_a_settling_bias_gives_no_warning_and_spoils_no_baseline(bias_g, time_constant_s):
    samples, other = (joined(windows(3, first=first), "x") for first in (0, 20))
    settling = samples + bias_g * np.exp(-np.arange(len(samples)) / 8000 / time_constant_s)
    on = {"machine": MACHINE, "rpm": windows(1)[0].rpm}
    health = sw.diagnose(settling, baseline=other, **on)
    assert health.state in ("healthy", "sensor_fault") and not health.machine_state_code
    assert "still settling" in health.reason
    if health.state == "healthy":
        assert sw.diagnose(other, baseline=settling, **on).state == "healthy"


def test_damage_shows_through_a_settling_bias():
    taken = windows(3, OUTER)
    samples = joined(taken, "x") + 30 * np.exp(-np.arange(24_000) / 16_000)
    assert sw.diagnose(samples, machine=MACHINE, rpm=taken[0].rpm).fault == "outer_race"


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("bias", "noise_after"), [(0, 0), (3, 0), (0, 0.02)])
def test_a_current_with_no_bias_is_named(save, sign, bias, noise_after):
    current = np.maximum(10 * np.sin(2 * np.pi * 49.9 * TIMES_S) + bias + NOISE / 20, 0)
    path = save("t,i", TIMES_S, sign * current + noise_after * NOISE[::-1])
    flaws = flaws_of(path, kind="current")
    assert [(f.status, "no bias" in f.reason) for f in flaws] == [(DeviceStatus.FAILURE, True)] * 2


@pytest.mark.parametrize(
    ("heading", "labels"),
    [
        ("Device name", ["de", "nde"] * 2000),
        ("Position", ["x", "y", "z", "t"] * 1000),
        ("sensor_id", [1, 2] * 2000),
        ("Messstelle", [7, 8] * 2000),
        ("MAC", (["aa:01"] * 20 + ["aa:02"] * 20) * 100),
        ("channel", [0] * 2000 + [1] * 2000),
        ("Sensor", ["de"] * 3000 + ["nde"] * 1000),
    ],
)
def test_a_column_that_tells_sensors_apart_is_named(save, heading, labels):
    with pytest.raises(InputError, match=f"named in column '{heading}'"):
        summarise(save(f"t,{heading},x", TIMES_S, labels, NOISE))
    with pytest.raises(InputError, match=f"named in column '{heading}'"):
        summarise(save(f"t,x,{heading}", TIMES_S, NOISE, labels))


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Device name", ["de"] * 4000),
        ("Device name", ["de", "d\u00e9", *["de"] * 3998]),
        ("status", np.where(NOISE > 2, "high", "ok")),
        ("phase", ["start"] * 2000 + ["run"] * 2000),
        ("label", [0] * 2000 + [1] * 2000),
        ("sensor", np.rint(5 + NOISE / 2)),
        ("trigger", ([0] * 20 + [1] * 20) * 100),
        ("index", list(range(16)) * 250),
    ],
)
def test_other_columns_of_few_values_are_no_sensors(save, heading, cells):
    summary = summarise(save(f"t,x,{heading}", TIMES_S, NOISE, cells))
    assert (summary.channels[0].samples, summary.sample_rate_hz) == (4000, RATE_HZ)


def test_a_name_of_two_words_leaves_tabs_the_separator(save):
    path = save("Time (s),Device name,X (g)", TIMES_S, ["drive end"] * 4000, NOISE)
    path.write_text(path.read_text().replace(",", "\t"))
    assert [(each.name, each.unit) for each in summarise(path).channels] == [("X (g)", "g")]


@pytest.mark.parametrize("means", [[0, 0.3], [-0.2, 0.2], [0, 0, 1]])
def test_axes_in_turn_with_no_label_are_refused(save, means):
    with pytest.raises(InputError, match=f"hold {len(means)} sensors or axes in turn"):
        summarise(save("x", np.resize(means, 4000) + NOISE / 20))


def test_a_second_series_under_the_first_is_refused(save):
    with pytest.raises(InputError, match="row 2002: 'Y' starts another series"):
        summarise(save("X", [*NOISE[:2000], "Y", *NOISE[2000:]]))
    for row in ("X", "ERR"):  # a logger that restarts, and a failed reading
        assert summarise(save("X", [*NOISE[:2000], row, *NOISE[2000:]])).channels[0].samples == 4000


@pytest.mark.parametrize("block", [1, 127, 50_000])
def test_the_rows_kept_to_find_a_second_sensor_are_few_and_evenly_spread(block):
    rows, spread = list(range(20 * LABEL_ROWS)), SpreadRows()
    for first in range(0, len(rows), block):
        spread.add(rows[first : first + block])
    assert spread.rows == rows[::16]


@pytest.mark.parametrize("read", [summarise, read_all])
def test_a_second_sensor_is_found_beyond_the_first_megabyte(save, read):
    samples = np.resize(NOISE, 160_000).tolist()
    with pytest.raises(InputError, match="row 160002: 'Y' starts another series"):
        read(save("X", [*samples, "Y", *samples]))
    for first, second in (("de", "nde"), (1, 2)):
        with pytest.raises(InputError, match="named in column 'sensor'"):
            read(save("sensor,x", [first] * 160_000 + [second] * 160_000, samples * 2))
    assert summarise(save("X", [*samples, "X", *samples])).channels[0].samples == 320_000


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (json.dumps({"x": NOISE.tolist(), "y": NOISE.tolist()}, indent=2), "JSON"),
        (json.dumps(noise(1000, 3).tolist(), indent=1), "JSON"),
        (json.dumps(NOISE.tolist()), "JSON"),
        ("\ufeff" + "".join(f'{{"t": {n}, "x": {x}}}\n' for n, x in enumerate(NOISE)), "JSON"),
        ('<?xml version="1.0"?>\n<x>\n' + "\n".join(map(str, NOISE)) + "\n</x>", "XML"),
        ("OggS\0\2", "audio with lossy"),
        ("PAR1\x15\4", "a Parquet"),
    ],
    ids=range(7),
)
def test_a_format_that_is_not_read_is_named(tmp_path, content, kind):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(InputError, match=f"it is {kind}"):
        summarise(tmp_path / "a.txt")


def test_settings_in_braces_above_a_table_are_no_json(save):
    assert summarise(save('{"rig": "fan"}\nt,x', TIMES_S, NOISE)).sample_rate_hz == RATE_HZ


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_packed_text_is_read_and_other_packed_files_are_named(save, tmp_path, packer):
    path, packed = tmp_path / "packed", packer.compress(save("t,x", TIMES_S, NOISE).read_bytes())
    path.write_bytes(packed)
    np.testing.assert_array_equal(joined(windows_of(path)), NOISE)
    path.write_bytes(packed[:-99])
    with pytest.raises(InputError, match="cut short"):
        summarise(path)
    writers.wav(path, NOISE, RATE_HZ)
    path.write_bytes(packer.compress(path.read_bytes()))
    with pytest.raises(InputError, match="Unpack it first"):
        summarise(path)


@pytest.mark.parametrize(
    ("title", "rate_hz"),
    [
        ("# Setup: data_rate = 2000.0 Hz, filter = 800 Hz", 2000),
        ("# range=8g fs=2000 filter=on", 2000),
        ("# range = 8 g;ODR = 3.2 kHz;mode = fast", 3200),
        ("# Output data rate: 1600 Hz", 1600),
        ("# accel_odr=1600 gyro_odr=200", 1600),
        ("ScanRate,5000", 5000),
        ("# shaft rate = 29.5 Hz baud rate = 115200", None),
        ("# data rate: 115200 baud", None),
    ],
)
def test_a_rate_among_other_settings(save, title, rate_hz):
    assert summarise(save(f"{title}\nx,y", NOISE, NOISE[::-1])).sample_rate_hz == rate_hz


@pytest.mark.parametrize("rate_hz", [1600, 4000, 25_600])
def test_milliseconds_are_suggested_for_times_with_no_unit(save, rate_hz):
    times_ms = 81_234 + 1000 * np.arange(4000) / rate_hz
    with pytest.raises(InputError, match=f"if they are milliseconds, its rate is {rate_hz} Hz"):
        windows_of(save("timestamp,x", times_ms, NOISE))
    assert summarise(save("time (ms),x", times_ms, NOISE)).sample_rate_hz == rate_hz
    assert "milliseconds" not in str(summarise(save("time (s),x", times_ms, NOISE)).warnings)


@pytest.mark.parametrize(
    ("headings", "signals"),
    [
        ("a_x,a_y,g_x,g_y", ["a_x", "a_y"]),
        ("ax,ay,gx,mx", ["ax", "ay"]),
        ("AcX,AcY,Tmp,GyX", ["acx", "acy"]),
        ("accelX,gyroX,magX,Roll", ["accelx"]),
        ("acc.x,gyro.x,GYRO_Y,gyrz", ["acc_x"]),
        ("X (g),Y (g),U (deg/s),V (uT)", ["x", "y"]),
        ("gx,gy,gz,temp", ["gx", "gy", "gz"]),
    ],
)
def test_only_an_accelerometers_axes_are_drafted(save, tmp_path, headings, signals):
    save(f"t,{headings}", TIMES_S, *noise(4, 4000))
    drafted = draft(tmp_path, survey(tmp_path, None), None)
    assert [each["name"] for each in drafted.signals] == signals


@pytest.mark.parametrize(
    ("text", "models"),
    [
        ("6310-2Z/6208-2Z", {"6310": "6310-2Z", "6208": "6208-2Z"}),
        ("DE 6310/C3, NDE 6208/C3", {"6310": "6310/C3", "6208": "6208/C3"}),
        ("NU 310 ECP + 6208", {"NU_310": "NU 310 ECP", "6208": "6208"}),
        ("6205/6205", {None: "6205/6205"}),
        ("SKF 6310 M/C3 VL0241", {None: "SKF 6310 M/C3 VL0241"}),
        ("618/500 MA", {None: "618/500 MA"}),
    ],
)
def test_a_rating_plates_two_bearings_are_two(text, models):
    rig = Machine(name="m", bearing={"model": text}, signals=MACHINE.signals)
    assert {each.name: each.model for each in rig.bearing} == models


@pytest.mark.parametrize(
    ("name", "channels", "samples", "rate_hz", "std"),
    [
        ("speed-in-hz.csv", 1, 12_000, 6000, 0.056786),
        ("speed-far-too-high.csv", 1, 12_000, 6000, 0.057673),
        ("counts-without-sign.csv", 1, 12_000, 6000, 14.0364),
        ("data-rate-among-settings.csv", 3, 3000, 2000, 0.048106),
        ("gyroscope-beside-accelerometer.csv", 6, 3000, 2000, 0.048106),
        ("packed.csv.gz", 1, 4000, 4000, 0.048563),
    ],
)
def test_files_like_those_in_public_reports_are_read(data, name, channels, samples, rate_hz, std):
    summary = summarise(data / "exports" / name)
    assert [each.samples for each in summary.channels] == [samples] * channels
    assert summary.sample_rate_hz == rate_hz
    assert summary.channels[0].std == pytest.approx(std, rel=2e-5)


@pytest.mark.parametrize(
    ("name", "rig", "baseline", "rpm", "shown"),
    [
        ("speed-in-hz.csv", "fan", "sound-at-hz.csv", 29.53, "unsure.*check that the speed"),
        ("speed-far-too-high.csv", "fan", "sound-at-unsigned.csv", 63_764, "unsure.*the speed"),
        ("counts-without-sign.csv", "fan-raw", "sound-unsigned.csv", 1772, "warning .outer_race"),
        ("integer-wav-as-g.wav", "fan", None, 1772, "9.19 mm/s, ISO zone D"),
        ("gravity-shows-other-unit.csv", "fan", None, 1772, "is gravity in m/s2"),
        ("sensor-still-settling.csv", "fan", "sound.csv", 1772, "sensor_fault.*still settling"),
        ("two-sensors-row-by-row.csv", "fan", None, 1772, "column 'Device name'"),
        ("json-with-indents.json", "fan", None, 1772, "JSON, which cannot be read"),
        ("timestamp-in-fractional-ms.csv", None, None, 1772, "milliseconds, its rate is 4000 Hz"),
        ("current-without-bias.csv", "fan-current", None, 1772, "sensor_fault.*no bias"),
    ],
)
def test_their_verdicts_or_causes(data, name, rig, baseline, rpm, shown):
    folder = data / "exports"
    files = {"machine": rig and folder / f"{rig}.yaml", "baseline": baseline and folder / baseline}
    try:
        told = str(sw.diagnose(folder / name, rpm=rpm, **files))
    except InputError as error:
        told = str(error)
    assert re.search(shown, told, re.DOTALL), told
