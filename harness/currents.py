"""Simulated stator currents, cut into windows as the ADC cuts them, and what is found in them."""

import math
from collections import defaultdict
from dataclasses import replace

from edge.diagnosis.detectors import detect
from edge.diagnosis.detectors.findings import Reading, seen_in
from edge.diagnosis.measure.measurement import measure
from edge.diagnosis.measure.recent import Recent
from edge.window import Trace, Window
from harness import motor
from trainer.simulator import Operation, Rig, simulate
from trainer.simulator.current import LOWER_SHARE, MAGNETISING_PEAK_A, TORQUE_PEAK_A
from trainer.simulator.design import RATED_HZ, RATED_SLIP_HZ, ROTOR_BARS

ELECTRICAL = ("rotor_bars", "current_unbalance")
GAP_S = 0.02
VIBRATION = motor.VIBRATION | {"sample_rate_hz": 3000}
ONE_PHASE = motor.machine(VIBRATION, motor.CURRENT)


def phases(count, **fields):
    return motor.machine(*(motor.CURRENT | {"name": name} for name in "abc"[:count]), **fields)


def running(machine, rig, operation, count, gap_s=GAP_S, seed=0):
    """One unbroken run, with gaps left out, and a stated speed that is 0.7 % off."""
    period_s = machine.window_s + gap_s
    whole = simulate(machine, rig, operation, seconds=count * period_s, seed=seed)

    def cut(trace, from_s):
        first = round(from_s * trace.rate_hz)
        samples = trace.samples[first : first + round(machine.window_s * trace.rate_hz)]
        return Trace(samples, trace.rate_hz)

    return [
        Window(
            {name: cut(trace, n * period_s) for name, trace in whole.traces.items()},
            machine.window_s,
            start_ms=1_800_000_000_000 + round(1000 * n * period_s) + n % 2,
            rpm=whole.rpm * 1.007,
        )
        for n in range(count)
    ]


def at_slip(slip, sideband_db, pole_pairs=1, supply_hz=50, specimen=0, **operation):
    """The rig and the load that give this slip and this lower sideband."""
    torque = slip * supply_hz / RATED_SLIP_HZ
    load = torque / (0.4 + 0.6 * supply_hz / RATED_HZ) - 0.02
    working_share = math.sin(math.atan2(TORQUE_PEAK_A * torque, MAGNETISING_PEAK_A))
    bars = 10 ** (sideband_db / 20) * ROTOR_BARS / LOWER_SHARE / working_share
    rig = Rig(specimen, broken_bars=bars, pole_pairs=pole_pairs)
    return rig, Operation(supply_hz, load=load, **operation)


def evidence(machine, windows, baseline=None):
    """The electrical signs and doubts after each window, by kind."""
    recent, found = Recent(machine.window_s, is_history=False), []
    for window in windows:
        measured = measure(window, machine)
        reference = baseline and baseline.reference(measured.point)
        findings = detect(recent.with_latest(measured), reference, machine)
        kinds = {seen_in([e])[0].kind: e for e in findings if not isinstance(e, Reading)}
        found.append({kind: each for kind, each in kinds.items() if kind in ELECTRICAL})
    return found


def named(found):
    """The faults that are named after each window."""
    return [{sign.fault for sign in seen_in(each.values()) if sign.fault} for each in found]


def rewired(windows, **sources):
    """Each signal from another, at a gain: `a=("b", -1)` is a clamp turned round on phase b."""
    return [
        replace(
            window,
            traces={
                name: replace(window.traces[old], samples=gain * window.traces[old].samples)
                for name, (old, gain) in sources.items()
            },
        )
        for window in windows
    ]


def shorts(judged):
    """For each share of shorted turns, 0 too: the verdicts of those recordings."""
    by_percent = defaultdict(list)
    for row, health in judged:
        by_percent[int(row.columns.get("shorted_percent") or 0)].append(health)
    return dict(sorted(by_percent.items()))
