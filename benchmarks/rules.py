"""The table in docs/rules.md: what changes on each rig without each rule and constant.

python -m benchmarks.rules [NAME...]

A constant that can be switched off is; a margin is made half as wide again. Measurements are
cached, so only constants of the decision itself can be tried here.
"""

import sys
import zlib
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np

from benchmarks.tables import data_folder, print_table
from edge.diagnosis import detectors, monitor
from edge.diagnosis.verdict import alarm, rules
from edge.diagnosis.verdict.alarm import Delay
from harness import plant, rigs
from harness.plant_cases import CASES

INF = float("inf")
NO_DELAY = Delay(0, 1)
# The module that defines each, and the value to try.
CONSTANTS = {
    "peaks.PEAK_MARGIN_DB": 5.25,
    "peaks.CHANCE_DB": 0,
    "peaks.CLEAR_DB": 0,
    "orders.LONE_LINE": 1e3,
    "family_search.RIVAL_SHARE": 0,
    "family_search.CAGE_SHARE": 1,
    "line_sources.LOWEST_ORDER": 0.3,
    "line_sources.BELT_HARMONICS": (),
    "line_sources.SLIP": 0,
    "line_sources.LOCKED": -1,
    "line_sources.SIBLING_DB": -INF,
    "frequencies.SPEED_ERROR": 0,
    "frequencies.WANDER": 0,
    "peaks.PLAIN_DB": 1e3,
    "peaks.STRUCK_DB": 18,
    "peaks.SUSPECT_DB": 1e3,
    "peaks.ELSEWHERE_DB": 0,
    "reference.MARGIN_DB": 9,
    "reference.GAIN_DB": 0,
    "levels.IMPACT_MARGIN_DB": 1e3,
    "states.LARGE_RISE_DB": 17.99,
    "shaft.DOMINANT": 1e3,
    "reference.REFINING_DB": 4.5,
    "baseline.NEAR_STEPS": INF,
    "baseline.SLACK_PER_STEP": 0,
    "band.RISE_DB_PER_DECADE": 0,
    "band.FALL_DB_PER_DECADE": 0,
    "learning.LEARNING_SCORE": INF,
    "recent.VISIT_GAP_S": INF,
    "alarm.WARNING_DELAY": NO_DELAY,
    "alarm.ALARM_DELAY": NO_DELAY,
    "alarm.OFF_DELAY": NO_DELAY,
    "alarm.LASTING_S": INF,
    "alarm.CLEAR_SCORE": 1,
    "electrical.WARNING": 0.15,
    "electrical.SUPPLY": 0,
    "electrical.HELD_S": INF,
    "electrical.CLAMP_ERROR": 1e-3,
}
# Each case runs in its first variation, but for those that tell little beside IMS's plain life.
VARIED = ("The end of life", "Damage at a new speed")
ELECTRICAL = ("electrical.", "detector current_unbalance", "detector rotor_bars")
ELECTRICAL_RIGS = ("stator-shorts", "rotor-bars")
LEFT_OUT = (
    "Sound life",
    "Wandering speed",
    "Wrong bearing",
    "A sound machine's first 16 s",
    "One damaged race",
    "A belt",
    "A held-out speed or load",
)
NEW_SPEEDS = ("A held-out speed or load", "A sound bearing at a new speed")
# Where none of that shows a change, the case that it is there for runs in every variation.
OWN_CASES = {
    "rule sensor_explains": ("Loose sensor on damage", "Loose sensor on day one"),
    "orders.LONE_LINE": ("Harmless changes",),
    "family_search.RIVAL_SHARE": ("One damaged race",),
    "line_sources.LOWEST_ORDER": ("Harmless changes",),
    "line_sources.BELT_HARMONICS": ("A belt",),
    "peaks.PLAIN_DB": ("Damage labelled healthy", "Started damaged"),
    "peaks.ELSEWHERE_DB": ("A sound machine's first 16 s",),
    "baseline.SLACK_PER_STEP": NEW_SPEEDS,
    "band.RISE_DB_PER_DECADE": NEW_SPEEDS,
    "band.FALL_DB_PER_DECADE": (*NEW_SPEEDS, "Damage at a new speed"),
    "learning.LEARNING_SCORE": ("Damage on day one", "The end of life"),
    "alarm.OFF_DELAY": ("The end of life",),
    "alarm.LASTING_S": ("The end of life", "Wandering speed"),
    "alarm.CLEAR_SCORE": ("The end of life",),
}


@contextmanager
def without(name):
    """In every module that has taken the constant over."""
    with ExitStack() as stack:
        if name in CONSTANTS:
            home, key = name.split(".")
            ours = [module for n, module in sys.modules.items() if n.startswith("edge.")]
            homes = (module for module in ours if module.__name__.endswith(f".{home}"))
            value = next(vars(module)[key] for module in homes if key in vars(module))
            for module in ours:
                if vars(module).get(key) is value:
                    stack.enter_context(patch.object(module, key, CONSTANTS[name]))
        elif name.startswith("rule "):
            kept = [rule for rule in rules.RULES if name != name_of(rule)]
            stack.enter_context(patch.object(rules, "RULES", kept))
        elif name == "growth":
            stack.enter_context(patch.object(alarm.Alarm, "_is_growing", lambda *_: False))
        elif name:
            kept = {
                kind: [detect for detect in listed if name != name_of(detect)]
                for kind, listed in detectors.DETECTORS.items()
            }
            stack.enter_context(patch.dict(detectors.DETECTORS, kept))
        yield


def name_of(part):
    return f"{'rule' if part.__module__ == rules.__name__ else 'detector'} {part.__name__}"


def cached(measure):
    found = {}

    def from_cache(window, machine, *others):
        checksums = [zlib.crc32(np.ascontiguousarray(t.samples)) for t in window.traces.values()]
        key = (*checksums, window.rpm, window.flaws, machine.layout)
        if key not in found:
            found[key] = measure(window, machine, *others)
        return replace(found[key], start_ms=window.start_ms)

    return from_cache


def outcomes(*, is_electrical):
    """By rig and recording, or by case and variation."""
    found = {}
    for rig in ELECTRICAL_RIGS if is_electrical else (*rigs.RIGS, "cwru-two-ends"):
        for row, health in rigs.day_one(data_folder() / rig):
            found[rig, row.file] = health.state, health.fault, health.machine_fault, health.bearing
    if is_electrical:
        return found
    life = plant.Agent(data_folder() / "ims").live(plant.life(data_folder() / "ims", 300))
    found |= {("ims", number): (health.state, health.fault) for number, health in life.items()}
    for title, (case, variations) in CASES.items():
        for variation in variations[: 3 if title in VARIED else title not in LEFT_OUT]:
            found[title, variation] = case(data_folder(), *variation)[0]
    return found


@cache
def results(title, name=""):
    case, variations = CASES[title]
    with without(name):
        return {str(each): case(data_folder(), *each)[1] for each in variations}


def own_changes(name):
    return "<br>".join(
        f"{title} {variation}: {results(title)[variation]} → {text}"
        for title in OWN_CASES[name]
        for variation, text in results(title, name).items()
        if text != results(title)[variation]
    )


def main():
    monitor.measure = cached(monitor.measure)
    usual = cache(lambda: outcomes(is_electrical=False) | outcomes(is_electrical=True))

    def cells(name):
        if name in OWN_CASES:
            return [name, CONSTANTS.get(name), None, own_changes(name) or None]
        usual()
        with without(name):
            found = outcomes(is_electrical=name.startswith(ELECTRICAL))
        changed = Counter(key[0] for key, value in found.items() if value != usual()[key])
        on_rigs = (f"{where} {count}" for where, count in changed.items() if where not in CASES)
        cases = (title for title in changed if title in CASES)
        return [name, CONSTANTS.get(name), ", ".join(on_rigs) or None, "; ".join(cases) or None]

    listed = [detect for each in detectors.DETECTORS.values() for detect in each]
    listed.remove(detectors.classifier.classifier)  # no model runs here
    listed += [rule for rule in rules.RULES if rule is not rules.hint_yields]
    names = [*map(name_of, listed), "growth", *CONSTANTS]
    titles = ["Without", "Tried as", "Verdicts that change", "Cases that change"]
    print_table(titles, map(cells, sys.argv[1:] or names))


if __name__ == "__main__":
    main()
