"""The table in docs/results/rules.md: the monitor's errors with and without each rule and constant.

python -m benchmarks.rules [NAME...]

A constant that can be switched off is; a margin is made half as wide again. Each runs on
simulated machines, and on the real recordings that it is there for.
"""

import os
import sys
import zlib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial, wraps
from unittest.mock import patch

import numpy as np

from benchmarks.tables import data_folder, print_table
from edge.diagnosis import detectors, monitor
from edge.diagnosis.baseline.learning import Learner
from edge.diagnosis.detectors.bursts import Bursts
from edge.diagnosis.detectors.family_search import FamilySearch
from edge.diagnosis.detectors.peak_sources import NOWHERE, PeakSources
from edge.diagnosis.measure.spans import Spans
from edge.diagnosis.states import State
from edge.diagnosis.verdict import rules
from edge.diagnosis.verdict.alarm import Alarm, Delay
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows
from harness import machines, rigs
from harness.plant import looped
from harness.plant_agent import Agent
from harness.plant_cases import CASES

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:100").split(":")))
MONTH_MS = 30 * 86_400_000
INF, NO_DELAY = float("inf"), Delay(0, 1)
DAY_ONE, ENDS, SHORTS = "day one", "cwru-two-ends", "stator-shorts"
SHORTS_IN_A_ROUND = "stator-shorts as a monthly round"
STARTS = "healthy recordings, self-learned"
NEW_SPEED = "A healthy bearing at a new speed"
# Methods, and what stands in for each.
METHODS = {
    "joined windows": (Spans, "add", lambda _, latest: latest),
    "bursts": (Bursts, "note", lambda *_: []),
    "a start after a standstill": (Learner, "notice_start", lambda *_: None),
    "growth": (Alarm, "_is_growing", lambda *_: False),
    "a certain part": (FamilySearch, "is_certain", lambda *_: True),
    "a sure speed": (PeakSources, "is_speed_sure", True),
    "magnetic orders": (PeakSources, "magnetic", NOWHERE),
}
# Each trial: the value to try if it is a constant, and the real recordings that it is there for.
TRIALS = {
    "detector reach": (None, "Speed in the wrong unit"),
    "detector wrong_speed": (None, "Speed or rate mistyped"),
    "detector gain": (None, "Gain changed"),
    "detector dullness": (None, "Loose sensor on day one"),
    "detector new_peaks": (None, DAY_ONE),
    "detector standing_peaks": (None, "Damage labelled healthy"),
    "detector smeared_tones": (None, "Swinging speed"),
    "detector smeared_peaks": (None, "Swinging speed"),
    "detector impacts": (None, DAY_ONE),
    "detector broadband": (None, DAY_ONE),
    "detector one_band": (None, DAY_ONE),
    "detector shaft_vibration": (None, DAY_ONE),
    "detector current_unbalance": (None, SHORTS),
    "detector rotor_bars": (None, "Broken bars"),
    "detector tooth_impacts": (None, "Broken tooth"),
    "detector mesh": (None, "Broken tooth"),
    "rule gear_explains": (None, "Broken tooth"),
    "rule gain_explains": (None, "Gain changed"),
    "rule swing_explains": (None, "Swinging speed"),
    "rule shaft_explains": (None, DAY_ONE),
    "rule other_bearing_explains": (None, ENDS),
    "joined windows": (None, "Few turns"),
    "bursts": (None, "Cycling load"),
    "a start after a standstill": (None, "Started at rest"),
    "growth": (None, "A quieter end of life"),
    "a certain part": (None, "Passing neighbour: a hammer drill"),
    "a sure speed": (None, "Speed or rate mistyped"),
    "magnetic orders": (None, "Inverter carrier"),
    "peaks.PEAK_MARGIN_DB": (5.25, DAY_ONE),
    "peaks.CHANCE_DB": (0, DAY_ONE),
    "peaks.CLEAR_DB": (0, DAY_ONE),
    "peaks.PLAIN_DB": (1e3, "Damage labelled healthy"),
    "peaks.SUSPECT_DB": (1e3, "Started damaged"),
    "peaks.ELSEWHERE_DB": (0, STARTS),
    "orders.LONE_PEAK": (1e3, "Harmless changes"),
    "family_search.RIVAL_SHARE": (0, "One damaged race"),
    "family_search.CAGE_SHARE": (1, DAY_ONE),
    "peak_sources.LOWEST_ORDER": (0.3, "Harmless changes"),
    "peak_sources.BELT_HARMONICS": ((), "A belt"),
    "peak_sources.SLIP": (0, DAY_ONE),
    "peak_sources.LOCKED": (-1, DAY_ONE),
    "peak_sources.SIBLING_DB": (-INF, DAY_ONE),
    "combs.CLEAR_COMB_DB": (INF, "Speed or rate mistyped"),
    "view.UNEVEN_DB": (INF, "Broken bars"),
    "view.UNBALANCED_DB": (INF, SHORTS_IN_A_ROUND),
    "reference.MARGIN_DB": (9, DAY_ONE),
    "reference.GAIN_DB": (0, "Harmless changes"),
    "levels.LARGE_IMPACTS_DB": (INF, "A quieter end of life"),
    "lingering.FAINT": ((), "Swinging speed"),
    "states.LARGE_RISE_DB": (17.99, "A quieter end of life"),
    "baseline.NEAR_STEPS": (INF, "Damage at a far higher speed"),
    "baseline.SLACK_PER_STEP": (0, NEW_SPEED),
    "band.RISE_DB_PER_DECADE": (0, NEW_SPEED),
    "band.FALL_DB_PER_DECADE": (0, NEW_SPEED),
    "learning.CONFIRMED_SPEEDS": (INF, "Damage at a far higher speed"),
    "learning.LEARNING_SCORE": (INF, "Started damaged"),
    "recent.VISIT_GAP_S": (INF, "Route on IMS every 12 hours"),
    "alarm.WARNING_DELAY": (NO_DELAY, DAY_ONE),
    "alarm.ALARM_DELAY": (NO_DELAY, DAY_ONE),
    "alarm.OFF_DELAY": (NO_DELAY, "The end of life"),
    "alarm.LASTING_S": (60, "Passing neighbour: a damaged bearing"),
}
ERRORS = ("False warning", "Not confirmed", "Missed", "Wrong part")
# These trials change nothing that a detector finds, so its findings are remembered.
AFTER_DETECTORS = (
    "rule ",
    "detector ",
    "alarm.",
    "learning.",
    "lingering.",
    "growth",
    "bursts",
    "a start",
)


@contextmanager
def without(name):
    with ExitStack() as stack:
        if name in METHODS:
            stack.enter_context(patch.object(*METHODS[name]))
        elif name.startswith("rule "):
            kept = [rule for rule in rules.RULES if name != f"rule {rule.__name__}"]
            stack.enter_context(patch.object(rules, "RULES", kept))
        elif name.startswith("detector "):
            kept = {
                kind: [each for each in listed if name != f"detector {each.__name__}"]
                for kind, listed in detectors.DETECTORS.items()
            }
            stack.enter_context(patch.dict(detectors.DETECTORS, kept))
        elif name:  # a constant, in every module that has taken it over
            home, key = name.split(".")
            ours = [module for n, module in sys.modules.items() if n.startswith("edge.")]
            homes = (module for module in ours if module.__name__.endswith(f".{home}"))
            value = next(vars(module)[key] for module in homes if key in vars(module))
            for module in ours:
                if vars(module).get(key) is value:
                    stack.enter_context(patch.object(module, key, TRIALS[name][0]))
        yield


def remembered(detect):
    """For the same windows against the same baseline."""
    found = {}

    @wraps(detect)
    def from_memory(view):
        usual = view.reference
        learned = usual and (
            usual.trust,
            usual.slack,
            usual.windows,
            usual.levels_db["floor"].sum(),
        )
        key = view.component.name, tuple(each.start_ms for each in view.recent), learned
        if key not in found:
            found[key] = detect(view)
        return found[key]

    return from_memory


def simulated_errors(job, names):
    """One machine's, for each trial. Its windows are simulated and measured once."""
    seed, is_damaged = job
    life = machines.life_of(seed + 1000 * is_damaged, is_damaged=is_damaged)
    first, ratio_db = machines.monitor_of(life), machines.ratio_of(life)
    measured = [(stretch, first.measure(window)) for stretch, window in machines.windows_of(life)]
    memories = {kind: list(map(remembered, each)) for kind, each in detectors.DETECTORS.items()}
    errors = Counter()
    for name in names:
        is_same = name.startswith(AFTER_DETECTORS)
        with (
            patch.dict(detectors.DETECTORS, memories if is_same or not name else {}),
            without(name),
        ):
            agent = machines.monitor_of(life)
            agent._components = first._components  # findings name them
            end = machines.outcome_of(life, ((s, agent.judge(e)) for s, e in measured), ratio_db)
        if is_damaged:
            errors[name, "Missed"] += end.is_green and ratio_db >= 0
            errors[name, "Wrong part"] += end.fault not in ("none", "unknown", end.event)
        elif end.state in rigs.RAISED or end.raised_in - {end.event, "end"}:
            errors[name, "False warning"] += 1
        else:
            errors[name, "Not confirmed"] += end.state is not State.HEALTHY
    return errors


def cached(measure):
    found = {}

    def from_cache(window, machine, *others):
        checksums = [zlib.crc32(np.ascontiguousarray(t.samples)) for t in window.traces.values()]
        key = (*checksums, window.rpm, window.flaws, machine.layout, machine.bearing)
        if key not in found:
            found[key] = measure(window, machine, *others)
        return replace(found[key], start_ms=window.start_ms, continues=window.continues)

    return from_cache


def real_errors(name, where):
    """Recordings with a wrong or lacking verdict, or variations of a case that go wrong."""
    data = data_folder()
    with without(name):
        if where == ENDS:
            right, _, total = rigs.which_end(data / ENDS)
            return total - right
        if where == SHORTS:
            judged = rigs.day_one(data / SHORTS)
            return sum(
                bool(h.machine_state_code) != bool(row.columns.get("other_fault"))
                for row, h in judged
            )
        if where == SHORTS_IN_A_ROUND:
            return bearing_warnings_in_a_round(data / SHORTS)
        if where == STARTS:
            return sum(not_healthy_at_first(data / rig) for rig in rigs.RIGS)
        if where != DAY_ONE:
            case, variations = CASES[where]
            return sum(not case(data, *each)[0] for each in variations)
        hits, totals = rigs.tally(pair for rig in rigs.RIGS for pair in rigs.day_one(data / rig))
    lacking = sum(totals[n] - hits[n] for n in ("found", "named", "healthy", "rough", "misaligned"))
    return lacking + sum(hits[n] for n in ("missed", "wrong", "false", "shaft", "shaft alarm"))


def bearing_warnings_in_a_round(folder):
    """A round's verdict cannot wait for a delay, so a short's peaks could pass for a bearing's."""
    model = rigs.model_of(rigs.machine_of(folder), read_manifest(folder / "baseline.csv"))
    rows = read_manifest(folder / "day-one.csv")
    healthy, shorted = ([r for r in rows if r.columns["shorted_percent"] == p] for p in ("", "40"))
    dated = [replace(row, time_ms=n * MONTH_MS) for n, row in enumerate([*healthy, *shorted])]
    return sum(bool(outcome.assessment.worst.level) for _, outcome in rigs.judge_rows(dated, model))


def not_healthy_at_first(folder):
    runs = (
        read_windows(row, rigs.machine_of(folder)) for row in read_manifest(folder / "baseline.csv")
    )
    ends = (Agent(folder, is_history=False).run(looped(list(each), 16))[-1] for each in runs)
    return sum(each.state is not State.HEALTHY for each in ends)


def cache_measurements():
    monitor.measure = cached(monitor.measure)


def main():
    names = sys.argv[1:] or list(TRIALS)
    places = sorted({TRIALS[name][1] for name in names})
    real = sorted(
        [("", where) for where in places] + [(n, TRIALS[n][1]) for n in names],
        key=lambda job: job[1],
    )
    with ProcessPoolExecutor(initializer=cache_measurements) as pool:
        on_rigs = dict(zip(real, pool.map(real_errors, *zip(*real, strict=True)), strict=True))
    jobs = [(seed, is_damaged) for seed in SEEDS for is_damaged in (False, True)]
    with ProcessPoolExecutor() as pool:
        errors = sum(pool.map(partial(simulated_errors, names=["", *names]), jobs), Counter())

    def cells(name):
        where = TRIALS[name][1]
        counts = (errors[name, e] if errors[name, e] != errors["", e] else None for e in ERRORS)
        return [name, *counts, f"{where}: {on_rigs['', where]} → {on_rigs[name, where]}"]

    rows = [["With all", *(errors["", each] for each in ERRORS), None], *map(cells, names)]
    print_table(["Without", *ERRORS, "Errors on real recordings"], rows)


if __name__ == "__main__":
    main()
