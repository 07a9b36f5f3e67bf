"""When the verdict takes a part's name from a fleet model."""

from dataclasses import replace

import pytest

from edge.batch import Basis, judge_recording, learn_baseline
from edge.diagnosis.detectors.classifier import classifier
from edge.diagnosis.detectors.findings import Kind, Sign
from edge.diagnosis.detectors.view import View
from edge.diagnosis.measure.prediction import Prediction
from edge.diagnosis.monitor import Monitor
from edge.diagnosis.states import State
from edge.diagnosis.verdict.rules import weigh
from edge.recordings.manifest import read_manifest
from edge.recordings.windows import read_windows
from harness.fleet_rigs import STRANGER
from trainer.simulator import Defect, Operation


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    manifest = tmp_path_factory.mktemp("stranger") / "baseline.csv"
    STRANGER.add(manifest, 16, seed=1)
    (row,) = read_manifest(manifest)
    return learn_baseline(STRANGER.machine, [read_windows(row, STRANGER.machine)])


class Sure:
    """Stands in for a fleet model that is sure of one class, whatever it is shown."""

    def __init__(self, fault, trusted=("ball", "inner_race")):
        own = Prediction(0.5, {fault: 1})
        self.says = replace(own, bearings={"bearing": own}, earned=trusted, is_tested=True)

    def predict(self, signals, measured, usual, machine):
        return self.says


@pytest.mark.parametrize(
    ("model", "hardware", "fault"),
    [
        (Sure("ball"), {}, "none"),
        (Sure("ball"), {"roughness": 1}, "ball"),
        (Sure("ball", trusted=()), {"roughness": 1}, "unknown"),
        (Sure("inner_race"), {"roughness": 1}, "unknown"),
        (Sure("ball"), {"defects": (Defect("outer_race", 3),)}, "outer_race"),
        (Sure("none"), {"defects": (Defect("outer_race", 3),)}, "outer_race"),
    ],
)
def test_with_no_other_right_it_only_names_what_the_peaks_cannot(baseline, model, hardware, fault):
    windows = [STRANGER.record(0.5, seed, **hardware) for seed in range(20, 23)]
    plain, helped = (
        judge_recording(windows, Basis(STRANGER.machine, baseline, each)).assessment
        for each in (None, model)
    )
    assert (helped.state, helped.worst.level) == (plain.state, plain.worst.level)
    assert helped.worst.fault == fault


def test_its_name_does_not_hold_an_alarm_whose_signs_have_gone(baseline):
    monitor = Monitor(STRANGER.machine, Sure("ball"), baseline)
    seen = []
    for count, roughness in ((30, 4), (80, 0)):
        windows = [STRANGER.record(0.5, seed, roughness=roughness) for seed in range(20, 25)]
        measurements = list(map(monitor.measure, windows))
        last = [monitor.judge(measurements[n % 5]) for n in range(count)][-1]
        seen.append((last.state, last.worst.fault))
    assert seen == [(State.ALARM, "ball"), (State.HEALTHY, "none")]


def test_a_part_that_lines_once_named_keeps_its_name():
    ball = Sign(STRANGER.machine.components[0], Kind.FLEET_MODEL, 0, 0, "ball", is_hint=True)
    assert [
        weigh([ball], {ball.component.name: held}) for held in ("unknown", "ball", "outer_race")
    ] == [
        [ball],
        [ball],
        [],
    ]


def test_it_names_nothing_from_a_window_of_too_few_turns(baseline):
    machine = STRANGER.machine
    monitor = Monitor(machine, Sure("ball"), baseline)
    found = (
        classifier(View(machine.components[0], [each], baseline.reference(each.point)))
        for each in (
            monitor.measure(STRANGER.record(0.5, operation=Operation(hz))) for hz in (45, 15)
        )
    )
    assert list(map(len, found)) == [1, 0]
