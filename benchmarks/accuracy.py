"""Classifier and grader accuracy, in int8, as means over three seeds: the tables of
docs/results/accuracy.md. Name the parts to run, or none for all."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.tables import data_folder, print_table, run_parts
from edge.errors import SpallwatchError
from edge.features.domains import feature_blocks
from edge.machine import Machine
from edge.recordings.manifest import read_manifest
from edge.settings import load_settings
from trainer.config import PRESETS, Augmentation, TrainingSettings
from trainer.data.examples import load_examples
from trainer.data.splits import make_folds
from trainer.evaluation.comparisons import compare
from trainer.evaluation.evaluation import Evaluation, GradeScores, Scores
from trainer.fitting import fit
from trainer.networks import grader
from trainer.networks.export import fit_scaling
from trainer.simulator import Technology
from trainer.simulator.campaign import write_campaign

SEEDS = (0, 1, 2)
DEFAULT, PAPER = PRESETS["default"], PRESETS["paper"]
BY_RECONSTRUCTION = TrainingSettings(search={"fitness": "reconstruction"})
OUTER_RACE = ("condition", ("healthy", "outer_race"))


@dataclass(frozen=True)
class Work:
    manifests: tuple[Path, ...]
    split: str
    machine_file: str = "machine.yaml"
    window_folds: int = 0
    graded: bool = True
    only: tuple[tuple[str, tuple[str, ...]], ...] = ()  # columns, and the values to keep

    def load(self, settings):
        machine = load_settings(self.manifests[0].with_name(self.machine_file), Machine)
        rows = [row for manifest in self.manifests for row in read_manifest(manifest)]
        rows = [r for r in rows if all(r.columns[name] in kept for name, kept in self.only)]
        rows = rows if self.graded else [replace(row, severity=None) for row in rows]
        return machine, load_examples(rows, machine, settings)


def networks(folds, machine, settings, seed, *, compared=False):
    result = Evaluation("", folds, [fit(each.training, settings, seed) for each in folds])
    figures = {
        "type": result.scores.accuracy,
        "f1": result.scores.macro_f1,
        "grade": result.type_and_grade_accuracy,
        "missed": result.scores.missed_damage,
        "false": result.scores.false_alarms,
        "novel": float(np.mean(result.answers.novelties > 1)),
        **result.reconstruction_mse(),
    }
    if result.truth.graded_faults:
        for unit, ranks in result.grade_ranks.items():
            for kind, own in (("all", ranks), ("damaged", ranks[ranks[:, 0] > 0])):
                scores = asdict(GradeScores.of(own))
                figures |= {(unit, kind, name): value for name, value in scores.items()}
    if compared:
        found = compare(result, seed)
        figures |= {name: np.mean(each == result.truth.faults) for name, each in found.items()}
    return figures


def forest(folds, machine, settings, seed):
    """One forest for the type and one for type and grade, on the same features."""
    truth, found, graded = [], [], []
    for fold in folds:
        known, test = fold.training, fold.test
        trees = RandomForestClassifier(200, class_weight="balanced", random_state=seed)
        truth.append(test.faults)
        found.append(trees.fit(known.features, known.faults).predict(test.features))
        labels, right = (np.char.add(e.faults, e.grades.astype(str)) for e in (known, test))
        graded.append(trees.fit(known.features, labels).predict(test.features) == right)
    scores = Scores.of(np.concatenate(truth), np.concatenate(found))
    return {"type": scores.accuracy, "f1": scores.macro_f1, "grade": np.concatenate(graded).mean()}


def grader_alone(folds, machine, settings, seed):
    """The second paper's method by itself: its network also decides what is healthy."""
    right = []
    for fold in folds:
        known, test = fold.training, fold.test
        blocks = feature_blocks(machine, settings.domains)
        scaling = fit_scaling(known.features, blocks, settings.log_scaling)
        lda, _, graph = grader.train_grader(
            "",
            scaling(known.features),
            np.nan_to_num(known.grades, nan=-np.inf),
            grader.grader_columns(known, settings),
            settings,
            np.random.default_rng(seed),
        )
        levels = [graph(point).argmax() for point in lda.project(scaling(test.features))]
        right.append(np.array([0, *lda.grades])[levels] == np.nan_to_num(test.grades))
    return {"grade": np.concatenate(right).mean()}


@cache
def workers():
    """Not joblib's, which it restarts as they grow, so that every graph is traced again."""
    return ProcessPoolExecutor(joblib.cpu_count(), mp_context=get_context("spawn"))


def measure(cases):
    """Each case is a Work, settings and a method. Gives each one's means over the seeds."""
    loaded = [work.load(settings) for work, settings, _ in cases]
    jobs = [
        workers().submit(
            method,
            make_folds(examples, work.split, seed, work.window_folds),
            machine,
            settings,
            seed,
        )
        for (work, settings, method), (machine, examples) in zip(cases, loaded, strict=True)
        for seed in SEEDS
    ]
    for first in range(0, len(jobs), len(SEEDS)):
        runs = []
        for seed, job in zip(SEEDS, jobs[first:], strict=False):
            try:
                runs.append(job.result())
            except SpallwatchError as error:  # `train` would give no model either
                print(f"The next row leaves out seed {seed}: {error}")
        yield {name: mean(float(run[name]) for run in runs) for name in runs[0]}


def percent(share):
    return "" if share is None else f"{100 * share:.1f} %"


def real(rig, manifest, split, **options):
    return Work((data_folder() / rig / manifest,), split, **options)


def unseen_works():
    return {
        "cwru, each load": real("cwru", "ten-classes.csv", "load_hp"),
        "cwru, each fault size": real("cwru", "ten-classes.csv", "fold"),
        "hit, each speed": real("hit", "all.csv", "rpm"),
        "adi, each speed": real("adi", "all.csv", "rpm"),
    }


def papers():
    work = real("cwru", "paper.csv", "windows", machine_file="machine-paper.yaml")
    (found,) = measure([(work, PAPER, partial(networks, compared=True))])
    rows = [
        (domain, percent(found[f"{domain} alone"]), f"{found[f'vibration {domain}']:.1e}")
        for domain in PAPER.domains
    ]
    rows += [
        (name, f"{100 * found[name]:.2f} %", "") for name in ("fusion", "PCA + NN", "LDA + NN")
    ]
    print_table(["Method", "Accuracy", "Reconstruction MSE"], rows)


def unseen():
    methods = {
        "default": (DEFAULT, networks),
        "paper preset": (PAPER, networks),
        "random forest": (DEFAULT, forest),
    }
    cases = {
        (held_out, name): (work, *method)
        for held_out, work in unseen_works().items()
        for name, method in methods.items()
    }
    titles = ["Held out", "Method", "Type", "Macro-F1", "Type and grade", "Damage called healthy"]
    print_table(
        [*titles, "Healthy called damaged", "Novel"],
        (
            (
                *names,
                percent(found["type"]),
                f"{found['f1']:.3f}",
                *(percent(found.get(key)) for key in ("grade", "missed", "false", "novel")),
            )
            for names, found in zip(cases, measure(list(cases.values())), strict=True)
        ),
    )


def choices():
    """Types only, and with a search of one generation, to keep the run short."""
    brief = DEFAULT.model_dump() | {"search": {"population": 4, "generations": 0}}
    changes = {
        "no change": {},
        "no envelope domain": {"domains": PAPER.domains},
        "no log scaling": {"log_scaling": False},
        "codes of C units": {"code_units": None},
        "no augmentation": {"augmentation": Augmentation(copies=0)},
        "no input noise": {"input_noise": 0},
        "no fine-tuning": {"fine_tuning": False},
    }
    works = unseen_works()
    del works["hit, each speed"]  # its types are too easy to tell settings apart

    def row(name, change):
        settings = TrainingSettings.model_validate(brief | change)
        found = measure(
            [(replace(work, graded=False), settings, networks) for work in works.values()]
        )
        return (name, *(f"{each['f1']:.3f}" for each in found))

    print_table(["Default with", *works], (row(*each) for each in changes.items()))


def simulated():
    with TemporaryDirectory() as folder:
        manifests = {}
        for technology in Technology:
            write_campaign(Path(folder, technology), technology)
            manifests[technology.value] = (Path(folder, technology, "all.csv"),)
        manifests["all three"] = sum(manifests.values(), ())
        cases = {
            (name, preset): (
                Work(own, "windows", only=(OUTER_RACE,), graded=False),
                settings,
                partial(networks, compared=True),
            )
            for preset, settings in (("default", BY_RECONSTRUCTION), ("paper", PAPER))
            for name, own in manifests.items()
            if preset == "default" or name == "metallic"
        }
        views = ["fusion", "vibration alone", "current alone", "PCA + NN", "LDA + NN"]
        print_table(
            ["Technology", "Preset", *views],
            (
                (*names, *(f"{100 * found[view]:.2f} %" for view in views))
                for names, found in zip(cases, measure(list(cases.values())), strict=True)
            ),
        )


def grades():
    with TemporaryDirectory() as folder:
        write_campaign(Path(folder))
        only = (OUTER_RACE, ("supply_hz", ("5", "15", "50")))
        windows = Work((Path(folder, "all.csv"),), "windows", window_folds=5, only=only)
        works = {
            "five folds of windows": windows,
            "unseen bearings": replace(windows, split="bearing"),
        }
        methods = {"default": (DEFAULT, networks), "paper 2's grader alone": (PAPER, grader_alone)}
        cases = {(a, b): (works[a], *methods[b]) for a in works for b in methods}
        found = dict(zip(cases, measure(list(cases.values())), strict=True))
    print_table(
        ["Held out", "Method", "Healthy or damaged", "Six grades"],
        ((*names, percent(own.get("type")), percent(own["grade"])) for names, own in found.items()),
    )
    own = found["unseen bearings", "default"]
    print_table(
        ["Unseen bearings", "Exact", "Within one", "Mean error, grades"],
        (
            (
                f"{kind} {unit}",
                *(percent(own[unit, kind, name]) for name in ("exact", "within_one")),
                f"{own[unit, kind, 'mean_error']:.2f}",
            )
            for unit in ("recordings", "windows")
            for kind in ("all", "damaged")
        ),
    )


if __name__ == "__main__":
    with workers():
        run_parts(papers, unseen, simulated, grades, choices)
