import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PyEMD import EMD

from edge.features.domains import first_modes
from edge.features.signal import condition_window
from edge.machine import Machine
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows
from edge.settings import load_settings

TIMES_S = np.arange(6000) / 6000
INNER = slice(300, -300)


def correlation(one, other):
    return np.corrcoef(one[INNER], other[INNER])[0, 1]


def test_two_tones_are_parted():
    fast, slow = np.sin(2 * np.pi * 400 * TIMES_S), 2 * np.sin(2 * np.pi * 37 * TIMES_S)
    modes = first_modes(fast + slow)
    assert modes[0, INNER] == pytest.approx(fast[INNER], abs=0.05)
    assert modes[1, INNER] == pytest.approx(slow[INNER], abs=0.05)


def test_a_quantised_sine_with_flat_peaks_is_its_own_first_mode():
    codes = np.rint(20 * np.sin(2 * np.pi * 50 * TIMES_S))
    assert np.count_nonzero(codes[:120] == 20) > 5
    modes = first_modes(codes)
    assert modes[0] == pytest.approx(codes, abs=0.5)
    assert np.abs(modes[1]).max() < 0.5


@pytest.mark.parametrize("samples", [np.zeros(500), np.full(500, 3.3), np.arange(500.0)])
def test_what_does_not_oscillate_gives_two_rows_of_zeros(samples):
    assert np.array_equal(first_modes(samples), np.zeros((2, 500)))


@given(st.lists(st.integers(-3, 3), max_size=60))
def test_any_samples_give_finite_modes_that_turn_over_with_them(values):
    samples = np.array(values, dtype=float)
    modes = first_modes(samples)
    assert modes.shape == (2, len(values))
    assert np.isfinite(modes).all()
    assert np.array_equal(first_modes(-samples), -modes)
    assert samples.tolist() == values


def test_modes_agree_with_pyemd_on_cwru(data):
    machine = load_settings(data / "cwru/machine.yaml", Machine)
    for row in read_manifest(data / "cwru/paper.csv"):
        samples = condition_window(next(read_windows(row, machine)), machine)["vibration"].samples
        theirs = EMD(FIXE=10).emd(samples, max_imf=2)
        for ours, peer in zip(first_modes(samples), theirs[:2], strict=True):
            assert correlation(ours, peer) >= 0.99, row.file
