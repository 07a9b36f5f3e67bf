"""What the agent's Monitor, with each fold's networks, says of the recordings held out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edge.batch import judge_recording, learn_baseline
from edge.diagnosis.assessment import Assessment
from edge.diagnosis.baseline.baseline import Baseline
from edge.diagnosis.states import State
from edge.model.model_file import Model
from edge.recordings.windows import read_windows
from edge.window import Window
from trainer.data.examples import Examples
from trainer.evaluation.evaluation import Evaluation


@dataclass(frozen=True)
class VerdictCounts:
    """Of recordings. One that is on both sides counts with its held-out windows alone."""

    damaged: int
    found: int
    named: int
    wrong_part: int
    called_healthy: int
    sound: int
    false_alarms: int

    def in_words(self) -> str:
        return (
            f"Through the whole verdict, {self.found} of {self.damaged} damaged recordings are "
            f"found, {self.named} with the right part and {self.wrong_part} with a wrong one. "
            f"It calls {self.called_healthy} of them healthy, and {self.false_alarms} of "
            f"{self.sound} healthy ones are in warning or alarm."
        )


def count_verdicts(evaluation: Evaluation) -> VerdictCounts:
    """A fleet model names the parts that the whole test allows, as the saved one would."""
    assessed: list[tuple[str, Assessment]] = []
    validation = evaluation.validation() if evaluation.on_unseen_machines else None
    for fold, fitted in zip(evaluation.folds, evaluation.models, strict=True):
        learned = None if fold.test.space.is_portable else _own_baseline(fold.training)
        for own, windows in _recordings(fold.test):
            _, machine, baseline, *_ = own.tasks[own.row_numbers[0]]
            model = Model(machine, learned or baseline, fitted.networks, validation)
            assessed.append((str(own.faults[0]), judge_recording(windows, model).assessment))
    damaged = [(fault, each) for fault, each in assessed if fault != "none"]
    healthy = [each for fault, each in assessed if fault == "none"]
    return VerdictCounts(
        damaged=len(damaged),
        found=sum(bool(each.worst.level) for _, each in damaged),
        named=sum(each.worst.fault == fault for fault, each in damaged),
        wrong_part=sum(each.worst.fault not in (f, "none", "unknown") for f, each in damaged),
        called_healthy=sum(each.state is State.HEALTHY for _, each in damaged),
        sound=len(healthy),
        false_alarms=sum(bool(each.worst.level) for each in healthy),
    )


def _own_baseline(training: Examples) -> Baseline:
    machine, healthy = training.tasks[0].machine, training[training.faults == "none"]
    return learn_baseline(machine, (each for _, each in _recordings(healthy)))


def _recordings(examples: Examples) -> Iterator[tuple[Examples, Iterator[Window]]]:
    """Each row's examples, and their windows."""
    for number in np.unique(examples.row_numbers[examples.real]):
        own, row = examples[examples.real & (examples.row_numbers == number)], examples.rows[number]
        starts_ms = {(row.time_ms or 0) + round(1000 * start_s) for start_s in own.start_s}
        windows = read_windows(row, examples.tasks[number].machine)
        yield own, (each for each in windows if each.start_ms in starts_ms)
