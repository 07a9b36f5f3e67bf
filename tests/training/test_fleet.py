"""One model from several simulated machines, and on one that it has never seen."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edge.batch import learn_baseline
from edge.config import AgentConfig
from edge.diagnosis.measure.prediction import Prediction, mean_of
from edge.diagnosis.monitor import Monitor
from edge.diagnosis.states import State
from edge.errors import InputError, SpallwatchError
from edge.machine import Machine
from edge.model.feature_space import FleetSpace
from edge.model.model_file import Model, load_model, save_model
from edge.model.networks import Graph
from edge.recordings.manifest import read_manifest
from edge.recordings.manifest.sheet import append_rows
from edge.recordings.windows import read_windows
from edge.service.agent_monitor import AgentMonitor
from edge.settings import load_settings
from harness import rig
from harness.fleet_rigs import MOTORS, STRANGER
from tests.training.conftest import QUICK
from trainer.config import PRESETS
from trainer.data.inputs import read_inputs
from trainer.data.simulated import simulated_examples
from trainer.data.splits import inner_splits, make_folds, untested_reason
from trainer.evaluation.evaluation import Evaluation
from trainer.fitting import Answers, fit, predictions
from trainer.simulator import Defect

PARTS = ("outer_race", "inner_race", "ball")
FAN, PUMP, MILL = (motor.name for motor in MOTORS)


def baseline_in(examples, machine):
    return next(task.baseline for task in examples.tasks if task.machine.name == machine)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """all.csv has three machines; baseline.csv and new.csv have a fourth."""
    folder = tmp_path_factory.mktemp("fleet")
    rig.write_yaml(folder / "quick.yaml", rig.QUICK_TRAINING)
    STRANGER.add(folder / "baseline.csv", 16, seed=1)
    for motor, name in [*((each, "all.csv") for each in MOTORS), (STRANGER, "new.csv")]:
        motor.add(folder / name, 12 * motor.window_s)
        for part in (*PARTS, "ball"):
            motor.add(folder / name, 4 * motor.window_s, part, seed=len(list(folder.iterdir())))
    return folder


@pytest.fixture(scope="module")
def model(fleet, spallwatch):
    done = spallwatch("train", "all.csv", "--out", "m.spall", "--settings", "quick.yaml", cwd=fleet)
    assert done.returncode == 0, done.stderr
    assert "held out by `machine`" in done.stdout
    assert "Brier score on unseen machines" in done.stderr
    return fleet / "m.spall"


@pytest.fixture(scope="module")
def examples(fleet):
    return read_inputs([fleet / "all.csv"]).examples(QUICK)


@pytest.fixture(scope="module")
def baseline(fleet):
    (row,) = read_manifest(fleet / "baseline.csv")
    return learn_baseline(STRANGER.machine, [read_windows(row, STRANGER.machine)])


def edited(fleet, change, name="edited.csv"):
    """all.csv, with each row's cells changed; a row for which `change` gives None is left out."""
    changes = [(row.columns, change(row.columns)) for row in read_manifest(fleet / "all.csv")]
    (fleet / name).unlink(missing_ok=True)
    append_rows(fleet / name, [cells | new for cells, new in changes if new is not None])
    return fleet / name


def test_diagnose_names_each_class_on_a_machine_that_it_has_never_seen(fleet, model, inside):
    arguments = [fleet / "blower.yaml", fleet / "new.csv", "--baseline", fleet / "baseline.csv"]
    plain, helped = (
        [json.loads(line) for line in inside("diagnose", *arguments, *more).splitlines()]
        for more in (["--json", "--windows"], ["--json", "--windows", "--model", model])
    )
    labels = {row.file: row.condition for row in read_manifest(fleet / "new.csv")}
    right = [labels[m["file"]] == m["model_fault"].replace("none", "healthy") for m in helped]
    assert np.mean(right) >= 0.9
    assert [each["model_fault"] for each in plain] != [None] * len(plain)  # the starter's


def test_with_no_baseline_it_says_nothing_and_says_why(fleet, model, inside, caplog):
    arguments = [fleet / "blower.yaml", fleet / "new.csv", "--model", model, "--json", "--windows"]
    messages = map(json.loads, inside("diagnose", *arguments).splitlines())
    assert {each["model_fault"] for each in messages} == {None}
    assert "Give --baseline" in caplog.text


def agent_config(fleet, tmp_path, **keys):
    source = {"type": "replay", "manifest": str(fleet / "new.csv")}
    usual = {"model": str(fleet / "m.spall"), "state_dir": "state", "source": source}
    return load_settings(rig.write_yaml(tmp_path / "a.yaml", usual | keys), AgentConfig)


def test_the_agent_learns_its_own_baseline_and_then_runs_it(fleet, model, tmp_path):
    rows = read_manifest(fleet / "baseline.csv") + read_manifest(fleet / "new.csv")[3:4]
    with AgentMonitor(agent_config(fleet, tmp_path, machine=str(fleet / "blower.yaml"))) as agent:
        healths = [agent.assess(w) for row in rows for w in read_windows(row, STRANGER.machine)]
        info = agent.info()["model"]
    assert (healths[0].state, healths[0].model_fault) == (State.LEARNING, None)
    assert (healths[31].state, healths[31].model_fault) == (State.HEALTHY, "none")
    assert (healths[-1].model_fault, healths[-1].model_severity) == ("ball", None)
    assert (info["fleet"], info["trusted_faults"]) == (True, ["ball"])


def test_it_needs_a_machine_with_a_known_bearing_and_has_no_baseline(fleet, model, tmp_path):
    unknown = STRANGER.machine.model_dump(mode="json", exclude={"bearing"})
    for keys, message in (
        ({}, "fleet model, which holds no machine or baseline. Name the machine file"),
        ({"machine": str(fleet / "blower.yaml"), "baseline": "model"}, "Remove `baseline: model`"),
        ({"machine": str(rig.write_yaml(tmp_path / "u.yaml", unknown))}, "known orders"),
    ):
        with pytest.raises(InputError, match=rf"m\.spall: .*{message}"):
            AgentMonitor(agent_config(fleet, tmp_path, **keys))


def test_its_file_holds_nothing_of_the_machine_that_it_was_run_on(model, tmp_path):
    save_model(tmp_path / "again", load_model(model, STRANGER.machine))
    assert (tmp_path / "again").read_bytes() == model.read_bytes()


def test_each_bearing_is_judged_on_its_own_sensors_at_its_own_orders(model):
    bearings = [{"name": f"end_{n}", "model": "6208", "signals": [f"acc_{n}"]} for n in (0, 1)]
    machine = Machine.model_validate(STRANGER.machine.model_dump() | {"bearing": bearings})
    usual = learn_baseline(machine, [[STRANGER.record(0.5, seed) for seed in range(8)]])
    sound, damaged = (STRANGER.record(0.5, 9, defects=d) for d in ((), (Defect("ball", 3),)))
    window = replace(sound, traces=sound.traces | {"acc_1": damaged.traces["acc_1"]})
    found = Monitor(machine, load_model(model, machine), usual).measure(window).prediction
    assert [each.fault for each in (*found.bearings.values(), found)] == ["none", "ball", "ball"]


def test_evaluate_holds_out_each_machine_and_reports_a_row_for_each(fleet, inside, tmp_path):
    arguments = [fleet / "all.csv", "--settings", fleet / "quick.yaml", "--json"]
    result = json.loads(inside("evaluate", fleet / "fan.yaml", *arguments))
    assert (result["split"], result["scored"], result["leaks"]) == ("machine", "recordings", [])
    assert {name: own["scored"] for name, own in result["machines"].items()} == dict.fromkeys(
        (FAN, PUMP, MILL), 5
    )
    assert result["macro_f1"] >= 0.9
    assert (result["verdicts"]["damaged"], result["verdicts"]["false_alarms"]) == (12, 0)
    opening = (tmp_path / "evaluation.report.html").read_text().split("<details>")[0]
    assert re.findall("<tr><td>(.*?)</td>", opening) == [FAN, MILL, "pump&amp;co", "All together"]


def test_the_held_out_machine_has_no_say_and_is_scored_by_the_agents_steps(examples):
    is_held = examples.machine_names == PUMP
    spoilt = replace(examples, features=examples.features + 50 * is_held[:, None])
    fold, other = (make_folds(each, "machine", 0)[-1] for each in (examples, spoilt))
    assert set(fold.test.machine_names) == {PUMP}
    assert np.array_equal(fold.training.features, other.training.features)
    what, masks = inner_splits(fold.training)
    assert (what, [set(fold.training.machine_names[m]) for m in masks]) == (
        "machines",
        [{FAN}, {MILL}],
    )

    networks, machine = fit(fold.training, QUICK, 0).networks, MOTORS[1].machine
    usual = baseline_in(examples, PUMP)
    monitor = Monitor(machine, Model(machine, usual, networks), usual)
    rows = [examples.rows[number] for number in fold.test.scored.row_numbers]
    found = predictions(networks, fold.test)
    for row, own in zip(rows, fold.test.by_answer, strict=True):
        scored = mean_of([found[index] for index in own])
        said = mean_of([monitor.measure(each).prediction for each in read_windows(row, machine)])
        assert said.chances == pytest.approx(scored.chances)


def test_a_graph_that_lost_its_input_fails_the_export(examples, monkeypatch):
    run = Graph.__call__
    monkeypatch.setattr(Graph, "__call__", lambda graph, values: run(graph, 0 * values))
    with pytest.raises(SpallwatchError, match=r"export failed: of \d+ held-out recordings"):
        fit(examples, QUICK, 0)


def test_no_window_of_a_baseline_is_an_example(fleet, examples):
    healthy = examples[
        examples.real & (examples.faults == "none") & (examples.machine_names == FAN)
    ]
    assert healthy.start_s.tolist() == [3, 3.5, 4, 4.5, 5, 5.5]
    assert baseline_in(examples, FAN).bands[0].windows == 6

    def marking(cells):
        return {"baseline": "Yes"} if cells["file"] == healthy.rows[row].file else {}

    row = healthy.row_numbers[0]
    marked = read_inputs([edited(fleet, marking)]).examples(QUICK)
    assert baseline_in(marked, FAN).bands[0].windows == 12
    assert "none" not in marked.faults[marked.machine_names == FAN]


def test_a_baseline_that_is_listed_again_is_not_scored_against_itself(fleet):
    first = read_manifest(fleet / "all.csv")[0].file
    marked = edited(fleet, lambda cells: {"baseline": "yes"} if cells["file"] == first else None)
    with pytest.raises(InputError, match=r"all.csv, row 2: .* overlaps the baseline's, at .*row 2"):
        read_inputs([marked, fleet / "all.csv"]).examples(QUICK)


def test_the_paper_preset_takes_the_papers_features_of_each_sensor(fleet):
    examples = read_inputs([fleet / "all.csv"]).examples(PRESETS["paper"])
    assert [(b.domain, b.stop - b.start) for b in examples.blocks] == [
        ("time", 15),
        ("frequency", 20),
        ("emd", 28),
    ]
    assert examples.features.shape == (4 * (6 + 4 * 4), 63)


def test_a_class_that_one_machine_alone_has_does_not_stop_the_test(examples):
    is_kept = (examples.faults != "ball") | (examples.machine_names == FAN)
    assert not untested_reason(examples[is_kept])
    folds = make_folds(examples[is_kept], "machine", 0)
    assert ["ball" in fold.training.classes for fold in folds] == [False, True, True]


def test_a_fleet_with_one_damaged_machine_cannot_be_tested_and_says_so(examples):
    is_kept = (examples.faults == "none") | (examples.machine_names == FAN)
    assert "could not be tested" in untested_reason(examples[is_kept])[0]
    with pytest.raises(InputError, match="damaged recordings from two machines"):
        make_folds(examples[is_kept], "machine", 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: {"machine": "gone.yaml"}, "row 2: `machine` is gone.yaml, but there is no such"),
        (lambda c: {"machine": ""}, "row 2: it has no machine"),
        (lambda c: {"baseline": "maybe"}, "row 2: `baseline` is 'maybe'"),
        (lambda c: {"baseline": "yes"}, "row 3: it is marked as `baseline`, but its condition is"),
        (lambda c: {"baseline": "x" * (c["condition"] == "healthy")}, "none is left to train on"),
        (
            lambda c: None if (c["machine"], c["condition"]) == ("fan.yaml", "healthy") else {},
            "row 2: machine fan has no `healthy` row",
        ),
        (
            lambda c: {"machine": c["machine"].replace("fan", "two")},
            "row 3: machine fan has several bearings. In a `component` column, .*: near, far",
        ),
    ],
)
def test_a_bad_fleet_manifest_is_refused_by_row(fleet, change, message):
    bearings = [{"name": name, "model": "6205"} for name in ("near", "far")]
    rig.write_yaml(
        fleet / "two.yaml", MOTORS[0].machine.model_dump(mode="json") | {"bearing": bearings}
    )
    with pytest.raises(InputError, match=message):
        read_inputs([edited(fleet, change)]).examples(QUICK)


def test_machines_may_be_given_on_the_command_line_and_may_share_a_name(fleet):
    shutil.copy(fleet / "fan.yaml", fleet / "twin.yaml")
    unnamed = edited(fleet, lambda c: {"machine": ""} if c["machine"] == "fan.yaml" else None)
    inputs = read_inputs([fleet / "fan.yaml", unnamed, fleet / "twin.yaml", unnamed])
    assert [Path(name).name for name in inputs.machines] == ["fan.yaml", "twin.yaml"]
    with pytest.raises(InputError, match=r"twin\.yaml: no manifest follows"):
        read_inputs([unnamed.with_name("all.csv"), fleet / "twin.yaml"])


def test_a_machine_column_of_plain_labels_is_still_only_a_label(fleet):
    labelled = edited(fleet, lambda cells: {"machine": cells["machine"].removesuffix(".yaml")})
    assert len(read_inputs([fleet / "fan.yaml", labelled]).machines) == 1


@pytest.mark.parametrize(
    ("right", "wrong", "split", "trusted"),
    [
        (6, 0, "machine", ("ball",)),
        (6, 1, "machine", ()),
        (2, 0, "machine", ()),
        (6, 0, "time", ()),
    ],
)
def test_a_name_is_earned_on_unseen_machines_alone(examples, right, wrong, split, trusted):
    evaluation = Evaluation(split, make_folds(examples, split, 0), [])
    truth = evaluation.truth.faults
    sure = [*np.flatnonzero(truth == "ball")[:right], *np.flatnonzero(truth == "none")[:wrong]]
    evaluation.__dict__["answers"] = Answers.of(
        [Prediction(1, {"ball": 0.9 if n in sure else 0.5}) for n in range(len(truth))]
    )
    assert evaluation.validation().trusted_faults == trusted


@pytest.fixture(scope="module")
def with_simulated(fleet, spallwatch):
    simulated = {"machines": 12, "steps": 300, "held_out_steps": 50}
    rig.write_yaml(fleet / "both.yaml", rig.QUICK_TRAINING | {"simulated": simulated})
    for motor in MOTORS:
        for size_mm in (1, 5):
            window = motor.record(4 * motor.window_s, 50, defects=(Defect("outer_race", size_mm),))
            cells = {
                "condition": "outer_race",
                "severity": size_mm,
                "machine": f"{motor.name}.yaml",
            }
            rig.add_recording(fleet / "sizes.csv", motor.machine, window, **cells)
    arguments = ["all.csv", "sizes.csv", "--out", "both.spall", "--settings", "both.yaml"]
    done = spallwatch("train", *arguments, cwd=fleet)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_simulated_machines_only_train_and_the_starter_is_set_beside_it(fleet, with_simulated):
    description = load_model(fleet / "both.spall", STRANGER.machine).networks.description
    assert (set(description.fleet), description.simulated_machines) == ({FAN, PUMP, MILL}, 12)
    assert "On 21 recordings held out by `machine`" in with_simulated
    assert re.search(r"the starter model is correct in \d", with_simulated)
    assert "<th>starter model</th>" in (fleet / "both.report.html").read_text()


def test_it_grades_on_a_machine_that_it_has_never_seen(fleet, with_simulated, baseline):
    monitor = Monitor(
        STRANGER.machine, load_model(fleet / "both.spall", STRANGER.machine), baseline
    )
    windows = (STRANGER.record(0.5, 60, defects=(Defect("outer_race", mm),)) for mm in (1, 5))
    assert [monitor.measure(w).prediction.severity_of("outer_race") for w in windows] == [1, 5]


def test_simulated_machines_alone_make_a_model_and_a_seed_makes_the_same_one(inside, tmp_path):
    simulated = {"steps": 100, "held_out_steps": 50}
    quick = rig.write_yaml(tmp_path / "q.yaml", rig.QUICK_TRAINING | {"simulated": simulated})
    for name in "ab":
        said = inside("train", "--simulated", 12, "--settings", quick, "--out", name)
    assert "tested on simulated machines only" in said
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a machine file and a manifest, or give --simulated"),
        (["--simulated", "3"], "give 0, or at least 9"),
        (["blower.yaml", "baseline.csv", "--simulated", "20"], "needs two machines or more"),
    ],
)
def test_a_wrong_use_of_simulated_machines_is_refused(fleet, spallwatch, arguments, message):
    done = spallwatch("train", *arguments, "--out", "x.spall", cwd=fleet)
    assert (done.returncode, message in done.stderr) == (78, True), done.stderr


@pytest.fixture(scope="module")
def simulated():
    return simulated_examples(12, FleetSpace(QUICK.fleet_domains, needs_orders=False))


@pytest.mark.parametrize("split", ["machine", "time", "windows"])
def test_simulated_machines_change_nothing_of_what_is_held_out(examples, simulated, split):
    alone, beside = (make_folds(each, split, 0) for each in (examples, examples.beside(simulated)))
    assert [len(fold.test) for fold in beside] == [len(fold.test) for fold in alone]
    assert not any(fold.test.simulated.any() for fold in beside)


def test_a_fleet_of_healthy_machines_is_tested_for_false_alarms(examples, simulated):
    both = examples[examples.faults == "none"].beside(simulated)
    folds = make_folds(both, "machine", 0)
    evaluation = Evaluation("machine", folds, [])
    evaluation.__dict__["answers"] = Answers.of([Prediction(1, {"none": 0, "unknown": 1})] * 3)
    assert (evaluation.claims(), evaluation.validation().may_warn) == ({"unknown": (0, 3)}, False)
