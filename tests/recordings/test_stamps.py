"""Times from a host's clock."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import InputError
from edge.recordings.manifest.sheet import append_rows
from edge.recordings.summary import summarise
from harness import rig
from tests.recordings.helpers import joined, machine, noise, windows_of

RATES_HZ = [1600, 3987.3, 4000, 6667, 12_000]
KINDS = [
    *("late", "late and in order", "now and then late", "one stamp a batch"),
    *("batches of any size", "stamped as read out", "spaced too closely", "spaced too widely"),
]
LIKE_BURSTS = "stamped as read out"  # in large batches, so the user must confirm its rate


def stamped(kind, times, step_s, batch, random):
    numbers = np.arange(len(times))
    first = numbers // batch * batch
    last = np.minimum(first + batch, len(times)) - 1
    late_s = random.uniform(0, 2, len(times)) * step_s
    ends = np.minimum(np.cumsum(random.integers(1, 2 * batch, len(times))), len(times) - 1)
    return {
        "late": times + late_s,
        "late and in order": np.maximum.accumulate(times + late_s),
        "now and then late": times + late_s * (random.random(len(times)) < 0.01),
        "one stamp a batch": (times + late_s)[last],
        "batches of any size": times[ends[np.searchsorted(ends, numbers)]],
        "stamped as read out": (times + late_s)[last] + (numbers - first) * step_s / 20,
        "spaced too closely": times[first] + (numbers - first) * step_s * 0.8,
        "spaced too widely": times[first] + (numbers - first) * step_s * 1.1,
    }[kind]


def saved(folder, stamps, samples, heading="timestamp,x"):
    table = np.column_stack([stamps, samples])
    np.savetxt(folder / "a.csv", table, "%.6f", ",", header=heading, comments="")
    return folder / "a.csv"


def fitted_rate_hz(summary, kind):
    if kind == LIKE_BURSTS and not summary.sample_rate_hz:
        return float(re.search(r"its rate is (\S+) Hz", summary.warnings[0])[1])
    return summary.sample_rate_hz


kinds = pytest.mark.parametrize("kind", KINDS)
loggers = given(
    rate_hz=st.sampled_from(RATES_HZ),
    batch=st.integers(2, 64),
    start_s=st.sampled_from([0, 1.7e9]),
    seed=st.integers(0, 1000),
)


@kinds
@loggers
def test_late_stamps_give_the_rate_and_every_sample(
    tmp_path_factory, kind, rate_hz, batch, start_s, seed
):
    path, samples = tmp_path_factory.getbasetemp() / "late.npz", noise(round(2.3 * rate_hz))
    times = start_s + np.arange(len(samples)) / rate_hz
    stamps = stamped(kind, times, 1 / rate_hz, batch, np.random.default_rng(seed))
    np.savez(path, time=stamps.round(6), x=samples)
    assert fitted_rate_hz(summarise(path), kind) == pytest.approx(rate_hz, rel=1e-3)
    first, second = windows_of(path, sample_rate_hz=rate_hz if kind == LIKE_BURSTS else None)
    assert second.continues
    read = joined([first, second])
    np.testing.assert_array_equal(read, samples[: len(read)])


@kinds
@loggers
def test_a_true_gap_among_late_stamps_is_found(
    tmp_path_factory, kind, rate_hz, batch, start_s, seed
):
    path, samples = tmp_path_factory.getbasetemp() / "gap.npz", noise(round(2.9 * rate_hz))
    random, at = np.random.default_rng(seed), round(1.4 * rate_hz)
    times = start_s + np.arange(len(samples)) / rate_hz
    times[at:] += random.choice([6 + batch * ("late" not in kind), 500, 50_000]) / rate_hz
    np.savez(path, time=stamped(kind, times, 1 / rate_hz, batch, random).round(6), x=samples)
    summary = summarise(path)
    assert fitted_rate_hz(summary, kind) == pytest.approx(rate_hz, rel=1e-3)
    [jump] = [each for each in summary.warnings if "jumps" in each]
    assert abs(int(jump.removeprefix("the time jumps at sample ")) - at) <= 2 * batch + 3


def test_the_verdict_is_that_of_the_samples_alone(tmp_path, spallwatch):
    """On a simulated motor."""
    motor, random = machine(unit="g", rate_hz=4000, window_s=0.5), np.random.default_rng(0)
    healthy, model = rig.stretch(motor, "healthy", 30), tmp_path / "m.spall"
    baseline = rig.add_recording(tmp_path / "baseline.csv", motor, healthy, condition="healthy")
    machine_file = rig.write_machine(tmp_path, motor)
    spallwatch("train", machine_file, baseline, "--baseline-only", "--out", model, check=True)
    for seed, condition in enumerate(("healthy", "outer_race"), 1):
        window = rig.stretch(motor, condition, 2, seed)
        samples = window.traces["vibration"].samples
        np.savetxt(tmp_path / "bare.csv", samples, "%.6f")
        rows = [{"file": "bare.csv", "rpm": window.rpm, "sample_rate_hz": 4000}]
        for kind in KINDS:
            times, batch = np.arange(len(samples)) / 4000, random.integers(2, 65)
            stamps = stamped(kind, times, 1 / 4000, batch, random)
            saved(tmp_path, stamps, samples).rename(tmp_path / kind)
            given_hz = 4000 if kind == LIKE_BURSTS else None
            rows.append({"file": kind, "rpm": window.rpm, "sample_rate_hz": given_hz})
        append_rows(tmp_path / f"{condition}.csv", rows)
        run = spallwatch("diagnose", model, tmp_path / f"{condition}.csv", "--json")
        bare, *timed = ((v["state"], v["fault"]) for v in map(json.loads, run.stdout.splitlines()))
        assert condition in bare
        assert timed == [bare] * len(KINDS)


@pytest.mark.parametrize("heading", ["", "Host time (s),x"])
def test_a_stall_that_is_caught_up_is_no_gap(tmp_path, heading):
    stamps = np.arange(8000) / 4000
    stamps[3000:3400] = stamps[3400] - np.arange(400, 0, -1) * 1e-6
    summary = summarise(saved(tmp_path, stamps, noise(8000), heading))
    assert (summary.sample_rate_hz, summary.warnings) == (4000, [])


def test_stamps_of_whole_seconds_give_the_rate(tmp_path):
    stamps = np.floor(0.4 + np.arange(13_000) / 2000)
    summary = summarise(saved(tmp_path, stamps, noise(13_000), "time (s),x"))
    assert (summary.sample_rate_hz, summary.warnings) == (2000, [])


def test_rows_lost_at_random_are_gaps_and_no_slower_rate(tmp_path):
    kept = np.flatnonzero(np.random.default_rng(0).random(8000) > 0.05)
    summary = summarise(saved(tmp_path, kept / 4000, noise(len(kept))))
    assert summary.sample_rate_hz == 4000
    assert summary.warnings[0].endswith(f"and {np.sum(np.diff(kept) > 1) - 5} more")


def test_short_bursts_are_joined_neither_at_their_own_rate_nor_at_their_mean(tmp_path):
    stamps = (np.arange(40)[:, None] / 10 + np.arange(512) / 12_000).ravel()
    path = saved(tmp_path, stamps, noise(len(stamps)))
    assert "if no rows are lost, its rate is 5120 Hz" in summarise(path).warnings[0]
    with pytest.raises(InputError, match="no sample rate that can be relied on"):
        windows_of(path)
    with pytest.raises(InputError, match="short bursts with samples lost"):
        windows_of(path, sample_rate_hz=12_000)


@pytest.mark.parametrize("kind", ["late", "one stamp a batch"])
def test_every_gap_of_a_long_file_is_found_once(tmp_path, kind):
    starts = np.arange(30_016, 600_000, 30_016)
    times = (np.arange(610_000) + 100 * np.searchsorted(starts, np.arange(610_000), "right")) / 1e4
    stamps = stamped(kind, times, 1e-4, 32, np.random.default_rng(0))
    np.savez(tmp_path / "a.npz", t=stamps, x=noise(610_000))
    windows = windows_of(tmp_path / "a.npz", machine(rate_hz=10_000))
    found_ms = [window.start_ms for window in windows if not window.continues]
    np.testing.assert_allclose(found_ms[1:], 1000 * times[starts], atol=3)


@pytest.mark.parametrize("factor", [0.5, 0.8, 0.95, 1.05, 1.25, 2, 3])
def test_a_rate_that_changes_under_late_stamps_is_refused(tmp_path, factor):
    times = np.cumsum(np.repeat([1, factor], 4000)) / 4000
    stamps = stamped("late", times, 1 / 4000, 2, np.random.default_rng(0))
    with pytest.raises(InputError, match="the time step changes"):
        summarise(saved(tmp_path, stamps, noise(8000)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_gap_that_a_short_file_hides_gives_no_wrong_rate(tmp_path, kind):
    times = np.arange(1600) / 1600
    times[400:] += 0.3
    stamps = stamped(kind, times, 1 / 1600, 64, np.random.default_rng(0))
    rate_hz = summarise(saved(tmp_path, stamps, noise(1600))).sample_rate_hz
    assert rate_hz in (None, pytest.approx(1600, rel=0.005))
