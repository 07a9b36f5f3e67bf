"""One model for several machines, in int8, as means over three seeds: the tables of
docs/accuracy.md. Name the parts to run, or none for all."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.tables import data_folder, print_table, run_parts
from edge.batch import Basis, judge_recording, judge_rows, learn_baseline
from edge.messages.flatten import health_of
from edge.model.model_file import Model
from edge.recordings.manifest import read_manifest
from edge.recordings.manifest.sheet import append_rows
from edge.recordings.windows import read_windows
from harness import rigs
from harness.fleet_rigs import MOTORS, STRANGER
from trainer.config import PRESETS
from trainer.data.inputs import read_inputs
from trainer.data.splits import make_folds
from trainer.evaluation.evaluation import Evaluation, Scores
from trainer.fitting import balancing_weights, fit
from trainer.simulator import Operation

SEEDS = (0, 1, 2)
RIGS = ("adi", "cwru", "hit", "uestc")
DEFAULT, PAPER = PRESETS["default"], PRESETS["paper"]
RANDOM = DEFAULT.model_copy(
    update={"search": DEFAULT.search.model_copy(update={"method": "random"})}
)


@cache
def examples(is_paper=False):
    """Each rig's baseline.csv is its baseline, and its day-one.csv is trained on or scored."""
    with TemporaryDirectory() as folder:
        manifest = Path(folder, "fleet.csv")
        for rig, name in product(RIGS, ("baseline", "day-one")):
            own = data_folder().resolve() / rig
            cells = {"machine": own / "machine.yaml", "baseline": "yes" * (name == "baseline")}
            rows = read_manifest(own / f"{name}.csv")
            append_rows(manifest, [row.columns | cells | {"file": row.path} for row in rows])
        return read_inputs([manifest]).examples(PAPER if is_paper else DEFAULT)


def only(names, settings=DEFAULT):
    every = examples(settings is PAPER)
    return every[np.isin(every.machine_names, names)]


def without(name, names=RIGS):
    return tuple(each for each in names if each != name)


@cache
def fitted(names, settings, seed):
    return fit(only(names, settings), settings, seed)


def evaluation(names, settings, seed):
    """As `evaluate` makes it, but no model is trained twice."""
    folds = make_folds(only(names, settings), "machine", seed)
    models = [fitted(without(f.test.machine_names[0], names), settings, seed) for f in folds]
    return Evaluation("machine", folds, models)


@cache
def trained(names, seed):
    """What `train` saves: its right to name a part is earned on these machines alone."""
    return fitted(names, DEFAULT, seed).networks, evaluation(names, DEFAULT, seed).validation()


def f1_row(name, runs):
    """Each run has a macro-F1 for each rig."""
    means = np.mean(runs, axis=1)
    spread = f"{means.mean():.3f} ({means.min():.2f} to {means.max():.2f})"
    return name, *(f"{each:.2f}" for each in np.mean(runs, axis=0)), spread


def held_out(settings):
    found = (evaluation(RIGS, settings, seed).machine_scores() for seed in SEEDS)
    return [[scores[rig].macro_f1 for rig in RIGS] for scores in found]


def forest(rig, seed):
    known, test = only(without(rig)), only([rig])
    test = test[test.real]
    trees = RandomForestClassifier(200, min_samples_leaf=3, random_state=seed)
    chances = trees.fit(known.features, known.faults, balancing_weights(known)).predict_proba(
        test.features
    )
    found = [chances[own].mean(axis=0).argmax() for own in test.by_recording]
    return Scores.of(test.scored.faults, trees.classes_[found]).macro_f1


def machines():
    methods = {
        "default": lambda: held_out(DEFAULT),
        "random forest": lambda: [[forest(rig, seed) for rig in RIGS] for seed in SEEDS],
        "paper preset": lambda: held_out(PAPER),
    }
    print_table(["Method", *RIGS, "Mean"], (f1_row(name, run()) for name, run in methods.items()))


def search():
    """Both have the same first generation, and the same limit and rule for stopping."""

    def row(name, settings):
        found = [fitted(without(rig), settings, seed).search for rig, seed in product(RIGS, SEEDS)]
        losses = [mean(each.histories["whole model"][n] for each in found) for n in (0, -1)]
        candidates = mean(each.candidates for each in found)
        return *f1_row(name, held_out(settings)), f"{candidates:.0f}", *map("{:.3f}".format, losses)

    print_table(
        ["Search", *RIGS, "Mean", "Candidates", "Brier score, first generation", "Last"],
        (row(*each) for each in (("genetic", DEFAULT), ("random", RANDOM))),
    )


@cache
def basis_of(rig, rate_hz=None):
    machine = rigs.machine_of(data_folder() / rig, rate_hz)
    healthy = read_manifest(data_folder() / rig / "baseline.csv")
    return Basis(machine, learn_baseline(machine, (read_windows(r, machine) for r in healthy)))


def with_model(basis, parts):
    return replace(basis, model=Model(basis.machine, basis.baseline, *parts)) if parts else basis


@cache
def verdicts(rig, rate_hz, names=(), seed=0):
    basis = with_model(basis_of(rig, rate_hz), names and trained(names, seed))
    rows = read_manifest(data_folder() / rig / "day-one.csv")
    outcomes = dict(judge_rows(rows, basis))
    return [
        (row, health_of(outcomes[index].assessment, basis.machine, basis.classes))
        for index, row in enumerate(rows)
    ]


def counts(judged, plain):
    hits, totals = rigs.tally(judged)
    balls = [health.fault == "ball" for row, health in judged if row.condition == "ball"]
    moved = sum(a.state != b.state for (_, a), (_, b) in zip(judged, plain, strict=True))
    return hits + Counter(ball=sum(balls), moved=moved), totals + Counter(
        ball=len(balls), moved=len(plain)
    )


def verdict():
    titles = {
        "ball": "Ball defects named",
        "named": "Race faults named",
        "wrong": "Wrong part",
        "shaft named": "Faulty shaft: part named",
        "false": "False alarms",
        "missed": "Damage called healthy",
        "moved": "States changed",
    }

    def rows(rate_hz):
        plain = [each for rig in RIGS for each in verdicts(rig, rate_hz)]
        runs = {"no model": [plain]}
        runs["fleet model"] = [
            [each for rig in RIGS for each in verdicts(rig, rate_hz, without(rig), seed)]
            for seed in SEEDS
        ]
        for name, own in runs.items():
            found = [counts(judged, plain) for judged in own]
            cells = (
                f"{', '.join(str(h[k]) for h, _ in found)} of {found[0][1][k]}" for k in titles
            )
            yield name + (f", {rate_hz} Hz" if rate_hz else ""), *cells

    print_table(["", *titles.values()], (row for hz in (None, 3000) for row in rows(hz)))
    allowed = [[trained(without(rig), seed)[1].trusted_faults for seed in SEEDS] for rig in RIGS]
    print_table(["Held out", "May name, by seed"], zip(RIGS, allowed, strict=True))


def strangers():
    """Machines that had no part in choosing anything, under the model of all four rigs."""

    def faults(judged):
        found = Counter(health.fault for _, health in judged if health.state in rigs.RAISED)
        return ", ".join(f"{count} {fault}" for fault, count in sorted(found.items())) or "none"

    def row(rig):
        plain, runs = verdicts(rig, None), [verdicts(rig, None, RIGS, seed) for seed in SEEDS]
        moved = [
            sum(a.state != b.state for (_, a), (_, b) in zip(run, plain, strict=True))
            for run in runs
        ]
        return (
            rig,
            len(plain),
            faults(plain),
            "; ".join(dict.fromkeys(map(faults, runs))),
            max(moved),
        )

    print_table(
        ["Machine", "Recordings", "Raised, with no model", "With it", "States changed"],
        map(row, ("vbl", "ims", "turbine")),
    )


def lookalikes():
    """Simulated trouble with no defect on any part, under the model of all four rigs."""
    motor = replace(STRANGER, window_s=1)
    baseline = learn_baseline(motor.machine, [[motor.record(1, seed) for seed in range(10)]])
    running = Operation(motor.supply_hz)
    cases = {
        "cavitation": {"operation": replace(running, cavitation=1)},
        "fresh grease": {"operation": replace(running, fresh_grease=1)},
        "misalignment": {"misalignment": 1},
        "rough raceways": {"roughness": 1},
        "scattered pits": {"pitting": 1},
    }

    def said(case, parts):
        windows = [motor.record(1, seed, **case) for seed in range(10, 15)]
        found = judge_recording(windows, with_model(Basis(motor.machine, baseline), parts))
        return f"{found.assessment.state}, {found.assessment.worst.fault}"

    print_table(
        ["Simulated", "No model", "With it"],
        (
            (name, said(case, None), "; ".join({said(case, trained(RIGS, s)) for s in SEEDS}))
            for name, case in cases.items()
        ),
    )


def simulator():
    with TemporaryDirectory() as folder:
        manifest = Path(folder, "fleet.csv")
        for motor in (replace(each, window_s=1) for each in (*MOTORS, STRANGER)):
            motor.add(manifest, 20)
            for seed, (part, size_mm) in enumerate(
                product(("outer_race", "inner_race", "ball"), (1, 2, 4)), 1
            ):
                motor.add(manifest, 3, part, size_mm, seed, specimen=seed)
        simulated = read_inputs([manifest]).examples(DEFAULT)
    tests = [own[own.real] for own in (only([rig]) for rig in RIGS)]
    runs = [
        [Scores.of(test.scored.faults, model.answers(test).faults).macro_f1 for test in tests]
        for model in (fit(simulated, DEFAULT, seed) for seed in SEEDS)
    ]
    print_table(["Trained on", *RIGS, "Mean"], [f1_row("the simulator", runs)])


if __name__ == "__main__":
    run_parts(machines, search, verdict, strangers, lookalikes, simulator)
