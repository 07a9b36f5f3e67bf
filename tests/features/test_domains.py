from typing import get_args

import numpy as np
import pytest

from edge.features.domains import FEATURE_NAMES, Domain, feature_blocks, feature_vector
from edge.features.signal import condition
from edge.machine import Machine
from edge.window import Trace
from trainer.simulator import papers_machine

RATE_HZ = 6000
TIMES_S = np.arange(RATE_HZ) / RATE_HZ
RPM = 1200
ORDERS = {"bpfo": 3.5, "bpfi": 5.45, "bsf": 2.35, "ftf": 0.4}
FAULT_HZ = {"outer_race": 70, "inner_race": 109, "ball": 94, "cage": 8}
NOISE = np.random.default_rng(0).standard_normal(RATE_HZ)


def tone(hz, amplitude=1.0):
    return amplitude * np.sin(2 * np.pi * hz * TIMES_S)


def features(samples, domain, kind="vibration", bearing=None):
    signal = {"name": "a", "kind": kind, "unit": "raw", "sample_rate_hz": RATE_HZ}
    machine = Machine(name="m", bearing=bearing or {"orders": ORDERS}, signals=[signal])
    signals = {"a": condition(Trace(samples, RATE_HZ), RATE_HZ)}
    values = feature_vector(signals, RPM, machine, [domain])
    return dict(zip(FEATURE_NAMES[domain], values, strict=True))


def test_the_papers_rig_has_the_papers_columns():
    blocks = feature_blocks(papers_machine(), ["time", "frequency", "emd"])
    assert [block.stop - block.start for block in blocks] == [30, 40, 56, 15, 20, 28]


@pytest.mark.parametrize(("kind", "supply_hz"), [("vibration", 0), ("current", 50)])
def test_each_fault_line_reads_its_amplitude(kind, supply_hz):
    lines = [(f, n) for f in ("outer_race", "inner_race", "ball") for n in (1, 2)]
    amplitudes = {line: 0.01 * (index + 1) for index, line in enumerate(lines)}
    samples = tone(supply_hz) + sum(
        tone(n * FAULT_HZ[fault] + (-1) ** n * supply_hz, amplitude)
        for (fault, n), amplitude in amplitudes.items()
    )
    found = features(samples, "frequency", kind)
    for (fault, n), amplitude in amplitudes.items():
        assert found[f"{fault}_{n}x"] == pytest.approx(amplitude, rel=0.02)


def test_in_current_a_line_at_the_fault_frequency_itself_does_not_count():
    assert features(tone(50) + tone(70, 0.1), "frequency", "current")["outer_race_1x"] < 1e-3


def test_a_second_bearing_adds_its_lines():
    other = {"name": "fan end", "orders": ORDERS | {"bpfo": 3}}
    both = [{"name": "drive end", "orders": ORDERS}, other]
    assert features(tone(60), "frequency")["outer_race_1x"] < 1e-3
    assert features(tone(60), "frequency", bearing=both)["outer_race_1x"] == pytest.approx(1, 0.01)


def test_each_mode_gets_its_own_spectrum():
    found = features(tone(900) + tone(80), "emd")
    lines = 0.4 * RATE_HZ + 1
    for mode, hz in ((1, 900), (2, 80)):
        assert found[f"mode_{mode}_centre_hz"] == pytest.approx(hz, rel=0.1)
        # A Hann window spreads a unit tone over lines of 0.5, 1 and 0.5.
        assert found[f"mode_{mode}_variance"] == pytest.approx(1.5 / lines, rel=0.05)


@pytest.mark.parametrize("fault", FAULT_HZ)
@pytest.mark.parametrize("harmonic", [1, 2, 3])
def test_modulation_shows_at_its_own_harmonic(fault, harmonic):
    found = features(NOISE * (1 + tone(harmonic * FAULT_HZ[fault], 0.6)), "envelope")
    others = [found[f"{fault}_{n}x"] for n in (1, 2, 3) if n != harmonic]
    assert found[f"{fault}_{harmonic}x"] > 15 > 9 > max(others)
    assert found[f"{fault}_comb"] == pytest.approx(
        (found[f"{fault}_{harmonic}x"] + sum(others)) / 3
    )


@pytest.mark.parametrize("harmonic", [1, 2])
def test_modulation_at_shaft_speed(harmonic):
    found = features(NOISE * (1 + tone(20 * harmonic, 0.6)), "envelope")
    assert found[f"shaft_{harmonic}x"] > 15 > 9 > found[f"shaft_{3 - harmonic}x"]


@pytest.mark.parametrize(("fault", "spacing_hz"), [("inner_race", 20), ("ball", 8)])
def test_a_load_zone_gives_sidebands_despite_slip(fault, spacing_hz):
    blows = tone(0.985 * FAULT_HZ[fault]).clip(0) ** 8
    steady = features(NOISE * (1 + 5 * blows), "envelope")
    loaded = features(NOISE * (1 + 5 * blows * (1 + tone(spacing_hz))), "envelope")
    assert steady[f"{fault}_comb"] > 15
    assert loaded[f"{fault}_sidebands"] > steady[f"{fault}_sidebands"] + 10


def test_current_sidebands_are_measured_from_the_supply_line():
    samples = tone(50) * (1 + tone(70, 0.002)) + 1e-3 * NOISE
    found = features(samples, "envelope", "current")
    # Each sideband's amplitude is 0.001, and the noise in a line is 0.001 × √(6 / 6000).
    assert found["outer_race_1x"] == pytest.approx(30, abs=2)
    assert found["inner_race_1x"] < 9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("level", [0, 1.65, -1e6])
@pytest.mark.parametrize("kind", ["vibration", "current"])
@pytest.mark.parametrize("domain", get_args(Domain))
def test_silence_and_constants_give_zeros_and_no_warning(domain, kind, level):
    assert set(features(np.full(RATE_HZ, float(level)), domain, kind).values()) == {0}
