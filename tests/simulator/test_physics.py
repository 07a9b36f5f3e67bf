from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kurtosis

from edge.features.signal import amplitude_spectrum, condition
from edge.machine.bearings import Bearing
from trainer.simulator import (
    RATED_RPM,
    Defect,
    Operation,
    Rig,
    Technology,
    papers_machine,
    simulate,
)

MACHINE = papers_machine()
ORDERS = {"outer_race": 3.053, "inner_race": 4.947, "ball": 3.988, "cage": 0.3816}
WIDEBAND = papers_machine(vibration_hz=12_000)
WITH_6205 = MACHINE.model_copy(update={"bearing": (Bearing(model="6205"),)})
GOOD = Rig()
STEADY = Operation(50)


def damaged(part, size_mm=2, **changes):
    return Rig(defects=(Defect(part, size_mm),), **changes)


def run(rig=GOOD, operation=STEADY, machine=MACHINE, seconds=4, **options):
    return simulate(machine, rig, operation, seconds=seconds, **options)


def spectrum(window, name="vib_y"):
    trace = window.traces[name]
    return amplitude_spectrum(trace.samples - trace.samples.mean(), trace.rate_hz)


def envelope_spectrum(window):
    trace = window.traces["vib_y"]
    signal = condition(trace, trace.rate_hz)
    frequencies_hz = np.fft.fftfreq(len(signal.samples), 1 / signal.rate_hz)
    upper_band = np.fft.fft(signal.samples) * (frequencies_hz >= signal.top_hz / 3)
    envelope = 2 * np.abs(np.fft.ifft(upper_band))
    return amplitude_spectrum(envelope - envelope.mean(), signal.rate_hz)


def height(lines, hz, within=0.014):
    """Of the highest line near a frequency, over the floor around it."""
    return lines.near(hz, within * hz).max() / np.median(lines.near(hz, 20))


def fault_heights(window):
    lines = envelope_spectrum(window)
    return {part: height(lines, order * window.rpm / 60) for part, order in ORDERS.items()}


def floor(window):
    return np.median(spectrum(window).near(800, 300))


def rms(window, name="vib_y"):
    return window.traces[name].samples.std()


@pytest.mark.parametrize("technology", Technology)
@pytest.mark.parametrize("supply_hz", [5, 15, 50, 60])
def test_an_outer_race_hole_strikes_just_under_its_order(technology, supply_hz):
    window = run(damaged("outer_race", 3, technology=technology), Operation(supply_hz), seconds=10)
    lines, shaft_hz = envelope_spectrum(window), window.rpm / 60
    orders = lines.frequencies_hz / shaft_hz
    searched = (orders > 2.2) & (orders < 5.5)
    strongest = orders[searched][lines.amplitudes[searched].argmax()]
    assert 0.98 < strongest / ORDERS["outer_race"] < 1.002


@pytest.mark.parametrize("specimen", range(3))
@pytest.mark.parametrize(("part", "sideband_order"), [("inner_race", 1), ("ball", ORDERS["cage"])])
def test_a_defect_that_passes_through_the_load_zone_has_sidebands(part, sideband_order, specimen):
    rig = damaged(part, specimen=specimen, sensor_bandwidth_hz=11_000)
    window = run(rig, machine=WIDEBAND)
    lines = envelope_spectrum(window)
    for side in (-1, 0, 1):
        assert height(lines, (ORDERS[part] + side * sideband_order) * window.rpm / 60) > 8


def test_a_cage_defect_strikes_once_in_each_turn_of_the_cage():
    assert fault_heights(run(damaged("cage", 5)))["cage"] > 8


def test_two_defects_show_together_to_a_wideband_sensor():
    rig = Rig(defects=(Defect("outer_race", 2), Defect("inner_race", 2)))
    heights = fault_heights(run(replace(rig, sensor_bandwidth_hz=11_000), machine=WIDEBAND))
    assert min(heights["outer_race"], heights["inner_race"]) > 8


def test_lines_follow_the_machines_own_bearing():
    window = run(damaged("outer_race"), machine=WITH_6205)
    assert height(envelope_spectrum(window), 3.585 * window.rpm / 60) > 20
    assert fault_heights(window)["outer_race"] < 8


def test_current_has_the_supply_its_harmonics_and_weak_fault_sidebands():
    # A 6203's lower sideband would share its place with the supply plus the shaft speed.
    window = run(damaged("outer_race", 4), machine=WITH_6205, seconds=10)
    lines, healthy = spectrum(window, "current"), spectrum(run(seconds=10), "current")
    assert lines.frequencies_hz[lines.amplitudes.argmax()] == pytest.approx(50)
    assert min(height(lines, 250), height(lines, 350)) > 50
    fault_hz = 3.585 * window.rpm / 60 * 0.993
    for sideband_hz in (fault_hz - 50, fault_hz + 50):
        sideband = lines.near(sideband_hz, 0.9).max()
        assert -80 < 20 * np.log10(sideband / lines.amplitudes.max()) < -50
        assert sideband > 3 * healthy.near(sideband_hz, 0.9).max()


def test_the_stated_speed_is_the_shafts():
    window = run(Rig(imbalance=1), Operation(37.3, load=0.8), seconds=10)
    lines = spectrum(window)
    assert lines.frequencies_hz[lines.amplitudes.argmax()] == pytest.approx(
        window.rpm / 60, abs=0.1
    )


def test_slip_and_current_follow_the_load():
    idle, half, full = (run(operation=Operation(60, load=load)) for load in (0, 0.5, 1))
    assert 3600 > idle.rpm > half.rpm > full.rpm == pytest.approx(RATED_RPM, rel=0.003)
    assert rms(idle, "current") < rms(half, "current") < rms(full, "current")
    assert rms(full, "current") == pytest.approx(3, rel=0.05)


def test_a_stopped_motor_gives_sensor_noise_only():
    window = run(damaged("outer_race", 5, level=3, pitting=1), Operation(0, cavitation=1))
    assert window.rpm == 0
    assert rms(window) == pytest.approx(70e-6 * 1500**0.5, rel=0.05)
    assert rms(window, "current") == pytest.approx(3e-4 * 3000**0.5, rel=0.05)
    assert window.traces["vib_y"].samples.mean() == pytest.approx(1, abs=0.001)


def test_run_up_and_coast_down():
    up, down = run(operation=Operation(0, 60)), run(operation=Operation(60, 0, coasting=True))
    for window, direction in ((up, 1), (down, -1)):
        levels = window.traces["vib_x"].samples.reshape(4, -1).std(axis=1)
        assert (direction * np.diff(levels) > 0).all()
        assert window.rpm == pytest.approx(1800, rel=0.04)
    assert rms(up, "current") > 1 > 0.02 > rms(down, "current")


@pytest.mark.parametrize(
    ("rig", "operation", "least_rise"),
    [
        (GOOD, replace(STEADY, warmth=0), 1.25),
        (GOOD, replace(STEADY, cavitation=1), 2),
        (GOOD, replace(STEADY, fresh_grease=1), 2),
        (Rig(roughness=1), STEADY, 3),
        (Rig(misalignment=1), STEADY, 2),
    ],
)
def test_what_lifts_the_floor_with_no_impacts_or_lines(rig, operation, least_rise):
    window = run(rig, operation)
    assert floor(window) > least_rise * floor(run())
    assert kurtosis(window.traces["vib_y"].samples) < 0.7
    assert max(fault_heights(window).values()) < 8


def test_pitting_gives_impacts_with_no_lines():
    window = run(Rig(pitting=1))
    assert kurtosis(window.traces["vib_y"].samples) > 1.5
    assert max(fault_heights(window).values()) < 5


@pytest.mark.parametrize(("rig", "order"), [(Rig(imbalance=1), 1), (Rig(misalignment=1), 2)])
def test_a_shaft_fault_raises_its_own_harmonic(rig, order):
    def harmonics(window):
        return np.array([spectrum(window).near(k * window.rpm / 60, 0.5).max() for k in (1, 2)])

    rises = harmonics(run(rig)) / harmonics(run())
    assert rises[order - 1] > 3
    assert rises[2 - order] == pytest.approx(1, abs=0.1)


def test_looseness_raises_many_harmonics_and_half_orders():
    loose, tight = run(Rig(looseness=1)), run()
    for order in (0.5, 1.5, 2.5, 3.5, 5, 6, 8, 9, 10):
        hz = order * loose.rpm / 60
        assert spectrum(loose).near(hz, 0.3).max() > 4 * spectrum(tight).near(hz, 0.3).max()


def test_a_soft_foot_shakes_at_twice_the_supply_until_the_power_is_cut():
    soft = Rig(soft_foot=1)
    assert spectrum(run(soft)).peak_hz() == pytest.approx(100, abs=0.05)
    coasting = replace(STEADY, coasting=True)
    assert rms(run(soft, coasting)) == rms(run(GOOD, coasting))


def sideband_db(window, offset_hz):
    lines = spectrum(window, "current")
    sideband, supply = (np.linalg.norm(lines.near(hz, 0.5)) for hz in (60 + offset_hz, 60))
    return 20 * np.log10(sideband / supply)


@pytest.mark.parametrize("pole_pairs", [1, 2, 3])
def test_a_broken_bar_gives_sidebands_at_twice_the_slip(pole_pairs):
    broken, sound = (
        run(Rig(broken_bars=bars, pole_pairs=pole_pairs), Operation(60, load=1)) for bars in (1, 0)
    )
    assert broken.rpm == pytest.approx(RATED_RPM / pole_pairs, rel=0.003)
    twice_slip_hz = 2 * (60 - pole_pairs * broken.rpm / 60)
    for side, level_db in ((-1, -34), (1, -40)):
        assert sideband_db(broken, side * twice_slip_hz) == pytest.approx(level_db, abs=2)
        assert sideband_db(sound, side * twice_slip_hz) < -52


def test_a_swinging_load_gives_sidebands_at_its_own_frequency():
    window = run(operation=Operation(60, load=1, load_swing=0.1, load_swing_hz=9))
    for offset_hz in (-9, 9):
        assert sideband_db(window, offset_hz) == pytest.approx(-27, abs=1)


@pytest.mark.parametrize(("shorted_turns", "negative_a"), [(0, 0), (0.1, 0.3), (0.3, 0.9)])
def test_a_short_draws_negative_sequence_and_no_zero_sequence(shorted_turns, negative_a):
    rig, machine = Rig(shorted_turns=shorted_turns), papers_machine(phases=3)
    window = run(rig, Operation(60), machine, seconds=1)
    currents = [trace.samples for name, trace in window.traces.items() if "current" in name]
    zero, positive, negative = np.abs(np.fft.fft(np.fft.rfft(currents)[:, 60] / 3000)) / 3
    assert positive > 2
    assert (zero, negative) == pytest.approx((0, negative_a), abs=0.015)


def test_a_defect_grows_from_nothing_on_the_same_bearing():
    levels = [rms(run(damaged("outer_race", size))) for size in (0, 0.3, 1, 2, 3, 5, 8)]
    assert levels == sorted(levels)
    assert levels[0] == pytest.approx(rms(run()), rel=0.03)
    assert levels[-1] > 2 * levels[0]


def test_level_scales_vibration_and_not_current():
    quiet, loud = run(), run(Rig(level=3))
    assert rms(loud) == pytest.approx(3 * rms(quiet), rel=0.01)
    assert rms(loud, "current") == rms(quiet, "current")


def test_sensor_bandwidth_is_first_order():
    machine = papers_machine(vibration_hz=20_000)
    narrow, wide = (
        spectrum(run(damaged("outer_race", sensor_bandwidth_hz=hz), machine=machine))
        for hz in (1450, 1e6)
    )
    ratio = np.linalg.norm(wide.near(3600, 50)) / np.linalg.norm(narrow.near(3600, 50))
    assert ratio == pytest.approx(np.hypot(1, 3600 / 1450), rel=0.03)


def test_the_sample_rate_changes_neither_levels_nor_lines():
    rig = damaged("outer_race")
    slow, fast = run(rig), run(rig, machine=papers_machine(25_600, 10_416.67))
    for name in ("vib_y", "current"):
        levels = [condition(window.traces[name], 3000).samples.std() for window in (slow, fast)]
        assert levels[0] == pytest.approx(levels[1], rel=0.05)
    # The inverter's 5 kHz carrier, less twice the supply, would fold to 1,100 Hz.
    assert (
        height(spectrum(fast, "current"), 4900) > 20 > 5 > height(spectrum(slow, "current"), 1100)
    )


def test_units_follow_the_machine_file():
    signals = tuple(spec.model_copy(update={"unit": "m/s2"}) for spec in MACHINE.signals[:2])
    metric = run(machine=MACHINE.model_copy(update={"signals": signals}))
    assert rms(metric) == pytest.approx(9.80665 * rms(run()))


def test_the_same_arguments_give_the_same_samples():
    def samples(**options):
        return run(seconds=1, **options).traces["vib_x"].samples

    assert np.array_equal(samples(), samples())
    for change in ({"seed": 1}, {"start_ms": 1000}, {"rig": Rig(1)}, {"rig": Rig(motor=1)}):
        assert abs(np.corrcoef(samples(), samples(**change))[0, 1]) < 0.9


amounts = st.floats(0, 1)
supplies_hz = st.floats(0, 60)


@given(
    st.builds(
        Rig,
        specimen=st.integers(0, 999),
        technology=st.sampled_from(Technology),
        defects=st.tuples(st.builds(Defect, st.sampled_from(list(ORDERS)), st.floats(0, 5))),
        roughness=amounts,
        pitting=amounts,
        imbalance=amounts,
        misalignment=amounts,
        motor=st.integers(0, 9),
    ),
    st.builds(
        Operation, supplies_hz, st.none() | supplies_hz, st.booleans(), amounts, amounts, amounts
    ),
    st.floats(0.05, 2),
)
def test_any_state_fits_the_adc(rig, operation, seconds):
    window = run(rig, operation, seconds=seconds)
    assert 0 <= window.rpm <= 3900
    for spec, volts_per_unit in zip(MACHINE.signals, (0.2, 0.2, 0.03), strict=True):
        samples = window.traces[spec.name].samples
        assert len(samples) == round(seconds * spec.sample_rate_hz)
        assert np.abs(samples).max() * volts_per_unit < 1.65


def test_an_unknown_bearing_is_simulated_as_the_rigs_own():
    unknown = MACHINE.model_copy(update={"bearing": (Bearing(),)})
    samples = (run(damaged("ball"), machine=m).traces["vib_x"].samples for m in (unknown, MACHINE))
    np.testing.assert_array_equal(*samples)
