"""What is refused before training, and what each split keeps apart."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import InputError
from edge.recordings.manifest import read_manifest
from tests.training.conftest import MACHINE, QUICK
from trainer.config import PRESETS, Augmentation, training_settings
from trainer.data import extraction
from trainer.data.examples import labelled_rows, load_examples
from trainer.data.splits import inner_splits, make_folds, strictest_split

OVERLAPPING = QUICK.model_copy(update={"augmentation": Augmentation(copies=3)})


@pytest.fixture(scope="module")
def rows(bench):
    return read_manifest(bench / "all.csv")


@pytest.fixture(scope="module")
def examples(rows):
    return load_examples(rows, MACHINE, OVERLAPPING)


def test_no_healthy_rows(rows):
    with pytest.raises(InputError, match=r"all\.csv: no row's condition is `healthy`"):
        labelled_rows(rows[1:4], "all.csv")


def test_rows_with_no_condition_are_skipped_and_counted(rows, caplog):
    caplog.set_level("INFO")
    assert labelled_rows([rows[0], replace(rows[1], condition=None)], "all.csv") == [rows[0]]
    assert "Skipped 1 of 2 rows" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"end_s": 1}, "row 3: outer_race has too few windows: 4 of 0.25 s, and training needs 6"),
        ({"end_s": 0.1}, "row 3: .* has no 0.25 s window"),
    ],
)
def test_too_little_of_a_class(rows, change, message):
    with pytest.raises(InputError, match=message):
        load_examples([rows[0], replace(rows[1], **change)], MACHINE, QUICK)


def test_a_copied_file_under_two_labels(rows, tmp_path):
    copy = replace(rows[1], path=shutil.copy(rows[0].path, tmp_path / "copy.npz"))
    with pytest.raises(
        InputError, match=r"row 3: .* outer_race 1, but the same samples are healthy"
    ):
        load_examples([rows[0], copy], MACHINE, QUICK)


def test_overlapping_parts_of_one_file_under_two_labels(rows):
    late = replace(rows[0], condition="ball", start_s=1.4)
    with pytest.raises(InputError, match="the same samples"):
        load_examples([replace(rows[0], end_s=1.75), late], MACHINE, QUICK)
    apart = load_examples([replace(rows[0], end_s=1.5), replace(late, start_s=1.5)], MACHINE, QUICK)
    assert apart.classes == ("none", "ball")


def test_a_recording_listed_twice_counts_once(rows, tmp_path):
    copy = replace(rows[0], path=shutil.copy(rows[0].path, tmp_path / "copy.npz"))
    assert set(load_examples([rows[0], copy], MACHINE, OVERLAPPING).row_numbers) == {0}


def test_the_cache_serves_the_same_samples_and_settings_only(rows, tmp_path, monkeypatch):
    row = replace(rows[0], path=shutil.copy(rows[0].path, tmp_path / "a.npz"))
    arguments = (MACHINE, QUICK.domains, QUICK.augmentation)
    first = extraction.extract(row, *arguments)
    monkeypatch.setattr(extraction, "feature_vector", lambda *_: np.zeros(1))
    assert np.array_equal(extraction.extract(row, *arguments).features, first.features)
    assert not extraction.extract(replace(row, rpm=1000), *arguments).features.any()
    row.path.write_bytes(row.path.read_bytes() + b"\0")
    assert not extraction.extract(row, *arguments).features.any()


def test_a_spoilt_cache_is_made_again(rows, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    arguments = (rows[0], MACHINE, QUICK.domains, QUICK.augmentation)
    first = extraction.extract(*arguments)
    (cached,) = extraction.cache_folder().iterdir()
    cached.write_bytes(cached.read_bytes()[:100])
    assert np.array_equal(extraction.extract(*arguments).features, first.features)


@given(st.sampled_from(["windows", "time", "bearing", "day"]), st.integers(0, 100))
def test_no_training_example_shares_a_sample_with_a_test_window(examples, split, seed):
    for fold in make_folds(examples, split, seed):
        known, test = fold.training, fold.test
        same_file = known.row_numbers[:, None] == test.row_numbers
        apart_s = np.abs(known.start_s[:, None] - test.start_s)
        assert (apart_s[same_file] >= 0.249).all()
        assert test.real.all()
        assert known.classes == examples.classes
        assert not known.real.all()


def test_by_time_tests_the_last_third(examples):
    (fold,) = make_folds(examples, "time", 0)
    assert sorted(set(fold.test.start_s)) == [2, 2.25, 2.5, 2.75]


def test_window_folds_test_each_window_once(examples):
    folds = make_folds(examples, "windows", 0, window_folds=5)
    tested = [pair for f in folds for pair in zip(f.test.row_numbers, f.test.start_s, strict=True)]
    assert len(folds) == 5
    assert len(tested) == len(set(tested)) == examples.real.sum()


def test_the_strictest_split_is_by_bearing_only_if_every_class_can_spare_one(examples, rows):
    assert strictest_split(examples) == "bearing"
    for fold in make_folds(examples, "bearing", 0):
        assert not set(fold.test.row_numbers) & set(fold.training.row_numbers)
    assert strictest_split(load_examples(rows[:7], MACHINE, QUICK)) == "time"
    unnamed = [replace(rows[0], bearing=None), *rows[1:]]
    assert strictest_split(load_examples(unnamed, MACHINE, QUICK)) == "time"


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("condition", "holding out condition = .* leaves .* untrained"),
        ("weekday", "no such column. Choose windows, time or one of: file"),
        ("severity", "row 2: `severity` is empty"),
    ],
)
def test_a_split_that_cannot_be_made(examples, split, message):
    with pytest.raises(InputError, match=message):
        make_folds(examples, split, 0)


def test_the_search_holds_out_bearings_only_if_every_class_can_spare_one(examples):
    assert len(inner_splits(examples)[1]) == 1
    assert inner_splits(examples[examples.row_numbers != 4]) == ("bearings", [])


def test_more_folds_than_windows(examples):
    with pytest.raises(InputError, match="too few windows are left for fold 25"):
        make_folds(examples, "windows", 0, window_folds=30)


def test_a_bearing_is_one_however_its_name_is_cased(rows):
    both = labelled_rows([rows[0], replace(rows[4], bearing="b0")], "all.csv")
    assert [row.bearing for row in both] == ["B0", "B0"]


def test_an_unwritable_cache_stops_nothing(rows, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(rows[0].path))
    assert extraction.extract(rows[0], MACHINE, QUICK.domains, QUICK.augmentation).features.any()


def test_a_settings_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "s.yaml").write_text("search: {population: 6}\ngrader_epochs: 7\n")
    paper = PRESETS["paper"]
    search = paper.search.model_copy(update={"population": 6})
    expected = paper.model_copy(update={"search": search, "grader_epochs": 7})
    assert training_settings("paper", tmp_path / "s.yaml") == expected
