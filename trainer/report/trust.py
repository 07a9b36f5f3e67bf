"""Whether to trust a model, in plain words."""

from collections.abc import Iterator

from edge.model.model_file import TRUSTED_FALSE_ALARMS, TRUSTED_MACRO_F1
from trainer.evaluation.evaluation import Evaluation

SPLITS = {"windows": "at random", "time": "by time"}


def trust_in_words(evaluation: Evaluation) -> list[str]:
    """The verdict, then its grounds."""
    verdict, *grounds = (_of_fleet if evaluation.truth.is_fleet else _of_machine)(evaluation)
    how = SPLITS.get(evaluation.split, f"by `{evaluation.split}`")
    scores, unit = evaluation.scores, evaluation.unit
    return [
        verdict,
        f"On {scores.scored} {unit} held out {how}, the int8 model named the condition "
        f"rightly in {scores.accuracy:.1%} (macro-F1 {scores.macro_f1:.2f}).",
        f"It called {scores.missed_damage:.1%} of damaged {unit} healthy, and "
        f"{scores.false_alarms:.1%} of healthy {unit} damaged.",
        *grounds,
        *evaluation.leaks(),
    ]


def _of_machine(evaluation: Evaluation) -> Iterator[str]:
    validation = evaluation.validation()
    if validation.passed_on_unseen_bearings:
        yield "Trust this classifier on this kind of machine: it passed on unseen bearings."
    elif validation.unseen_bearings:
        yield "Do not rely on this classifier: it fell short on bearings that it had not seen."
        yield (
            f"To be trusted it needs a macro-F1 of {TRUSTED_MACRO_F1:.2f}, and to call at most "
            f"{TRUSTED_FALSE_ALARMS:.0%} of healthy windows damaged."
        )
    elif validation.macro_f1 < TRUSTED_MACRO_F1:
        yield "Do not rely on this classifier: it fell short, even with bearings that it knew."
    else:
        yield "Take this classifier as a hint: not every class was tested on an unseen bearing."
    if evaluation.truth.graded_faults:
        yield f"Type and grade were both right in {evaluation.type_and_grade_accuracy:.1%}."
    if grades := evaluation.grade_scores().get("recordings"):
        yield (
            f"Damaged recordings were graded exactly in {grades.exact:.1%} and within one grade in "
            f"{grades.within_one:.1%}; the mean error was {grades.mean_error:.2f} grades."
        )
    if not validation.passed_on_unseen_bearings:
        yield "The agent publishes its opinion, but raises no warning on that alone."


def _of_fleet(evaluation: Evaluation) -> Iterator[str]:
    if trusted := ", ".join(evaluation.validation().trusted_faults):
        yield f"Trust this fleet model to name {trusted}: it passed on unseen machines."
    elif evaluation.on_unseen_machines:
        yield "Take this fleet model as a hint: it earned no part's name on unseen machines."
    else:
        yield "Take this fleet model as a hint: this split holds out no whole machine."
    for fault, (right, said) in evaluation.names_offered().items():
        yield f"When it was sure of {fault}, it was right in {right} of {said}."
    for fold in evaluation.folds:
        for fault in sorted(set(fold.test.classes) - set(fold.training.classes)):
            yield f"No other machine has {fault}, so it counts as wrong on {fold.name}."
    yield "It never raises or lowers a state, and only the lines name a race."
