"""Plans, the measured rate, and what a tone looks like after the whole path."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import InputError
from edge.features.quality import find_flaws
from edge.features.signal import condition_window
from edge.sources.adc import Adc
from edge.sources.config import AdcConfig
from edge.window import DeviceStatus
from firmware_interface.ads7841 import BusError, Input, PlanError
from firmware_interface.emulated_board import BOARDS
from firmware_interface.plan import DMA_RUN_BYTES, make_plan
from harness.bench import WIRES, Bench, config_of, machine_of, measure_tone, tone

PLANS = [
    ((3000, 3000, 6000), 1),
    ((10_000, 10_000, 10_000), 1),
    ((12_000,), 0.25),
    ((30_000,), 1),
    ((12_000, 3000, 3000), 1),
    ((12_000, 12_000, 12_000), 0.1),
    ((3000, 3000), 5),
]


@pytest.mark.parametrize("board", WIRES.values(), ids=WIRES)
@pytest.mark.parametrize(("rates_hz", "window_s"), PLANS)
def test_tone_comes_out_true_and_clean(board, rates_hz, window_s):
    machine = machine_of(*rates_hz, window_s=window_s)
    window = Bench(machine, *[tone(1000)] * len(rates_hz), board=board).window()
    assert find_flaws(window, machine) == ()
    for spec, signal in zip(
        machine.signals, condition_window(window, machine).values(), strict=True
    ):
        frequency_hz, spur_dbc = measure_tone(signal)
        assert len(signal.samples) == spec.sample_rate_hz * window_s
        assert frequency_hz == pytest.approx(1000, rel=0.001)
        assert spur_dbc < -60


@pytest.mark.parametrize("frequency_hz", [1250, 1501, 1900, 2000, 2950, 4100, 5100])
def test_tone_above_the_band_does_not_alias_into_it(frequency_hz):
    machine = machine_of(3000, 3000, 6000)
    window = Bench(machine, tone(frequency_hz), tone(70), tone(70)).window()
    assert window.traces["a"].samples.std() == pytest.approx(0.707, abs=0.01)
    assert condition_window(window, machine)["a"].spectrum.amplitudes.max() < 10 ** (-60 / 20)


def test_each_signal_gets_its_own_channel_in_a_mixed_frame():
    machine = machine_of(3000, 12_000, 3000, 3000)
    bench = Bench(machine, tone(310), tone(4200), tone(730), tone(1010))
    assert [each.channel for each in bench.adc.plan.frame] == [1, 0, 1, 2, 1, 3]
    signals = condition_window(bench.window(), machine)
    found_hz = [measure_tone(signal)[0] for signal in signals.values()]
    assert found_hz == pytest.approx([310, 4200, 730, 1010], rel=1e-4)


def test_differential_input_rejects_what_both_wires_carry():
    machine = machine_of(3000)
    wiring = {"channel": 1, "differential": True, "volts_per_unit": 0.5, "zero_volts": 1.65}
    config = AdcConfig(type="ads7841", inputs={"a": wiring})

    def common(times_s):
        return 0.2 + 0.1 * np.sin(2 * np.pi * 50 * times_s)

    bench = Bench(machine, common, lambda t: tone(333)(t) + common(t), config=config)
    spectrum = condition_window(bench.window(), machine)["a"].spectrum
    assert spectrum.near(333, 0) == pytest.approx(2, rel=0.01)
    assert spectrum.near(50, 0) < 0.001


def test_rate_is_measured_on_a_board_with_an_unknown_core_clock():
    machine = machine_of(12_000)
    board = replace(BOARDS["pi4"], core_hz=31.3e6)  # the divider then rounds by 2 %
    signal = condition_window(Bench(machine, tone(1000), board=board).window(), machine)["a"]
    assert measure_tone(signal)[0] == pytest.approx(1000, rel=0.001)


def test_rate_measured_on_a_throttled_clock_is_measured_again():
    machine = machine_of(12_000)
    board = replace(BOARDS["pi4"], slowed_core_hz=420e6)
    bench = Bench(machine, tone(1000), board=board)
    bench.port.faults.add("slow_clock")
    bench.window()
    bench.port.faults.clear()
    assert "early" in bench.window().flaws[0].reason
    window = bench.window()
    assert window.flaws == ()
    assert measure_tone(condition_window(window, machine)["a"])[0] == pytest.approx(1000, rel=1e-4)


def test_unpinned_clock_at_the_start_is_named():
    bench = Bench(machine_of(12_000), tone(1000))
    bench.port.faults.add("slow_clock")
    with pytest.raises(BusError, match=r"40% of its set rate.*core_freq_min"):
        bench.window()


def test_plan_that_the_wire_cannot_carry_names_the_nearest():
    machine = machine_of(12_000, 12_000, 12_000)
    with pytest.raises(InputError, match=r"window_s 0\.9, or sample_rate_hz 10910 / 10910 / 10910"):
        Adc(config_of(machine), machine)


@given(
    st.lists(st.sampled_from([1000, 3000, 6000, 12_000, 25_600, 200_000]), min_size=1, max_size=4),
    st.floats(0.1, 8),
)
def test_plan_is_even_and_fits_or_its_nearest_does(rates_hz, window_s):
    def check(rates_hz, window_s):
        wanted = {Input(channel): rate_hz for channel, rate_hz in enumerate(rates_hz)}
        plan = make_plan(wanted, window_s)
        assert plan.transfer_bytes <= DMA_RUN_BYTES
        for source, rate_hz in wanted.items():
            assert plan.rate_hz(source, plan.bytes_per_s) >= rate_hz * (1 - 1e-9)
            assert (plan.frame * 3)[plan.conversions(source)] == (source,) * 3 * plan.frame.count(
                source
            )

    try:
        check(rates_hz, window_s)
    except PlanError as error:
        nearest = str(error).partition("The nearest")[2]
        if shorter := re.search(r"window_s ([\d.]+)", nearest):
            check(rates_hz, float(shorter[1]))
        check([float(hz) for hz in nearest.partition("sample_rate_hz")[2].split("/")], window_s)


def test_slight_timing_error_keeps_the_samples_and_is_measured_again():
    bench = Bench(
        machine_of(12_000), tone(1000), board=replace(BOARDS["pi4"], slowed_core_hz=497e6)
    )
    bench.window()
    bench.port.faults.add("slow_clock")
    doubtful, measured_again = bench.window(), bench.window()
    assert [flaw.status for flaw in doubtful.flaws] == [DeviceStatus.OUT_OF_SPECIFICATION]
    assert doubtful.traces
    assert measured_again.flaws == ()
    assert measured_again.traces["a"].rate_hz == pytest.approx(31_250 * 497 / 500, rel=0.001)


@pytest.mark.parametrize(
    ("volts_per_unit", "rest_volts", "is_lost"),
    [(0.66, 1.65 + 0.8, False), (0.04, 1.65 + 0.8, True), (0.04, 1.8, False), (2, 0.02, True)],
)
def test_bias_allows_for_gravity_and_no_more(volts_per_unit, rest_volts, is_lost):
    machine = machine_of(3000)
    bench = Bench(
        machine,
        lambda times_s: tone(333, 0.01)(times_s) - 1.65 + rest_volts,
        config=config_of(machine, volts_per_unit),
    )
    assert any("a has lost its bias" in flaw.reason for flaw in bench.window().flaws) == is_lost
