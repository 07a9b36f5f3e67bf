"""Whether to trust a model, in plain words."""

from edge.model.model_file import TRUSTED_MACRO_F1
from trainer.evaluation import Evaluation

SPLITS = {"windows": "at random", "time": "by time"}


def trust_in_words(evaluation: Evaluation | None) -> list[str]:
    """The verdict, then its grounds."""
    if evaluation is None:
        return [
            "This model knows only the healthy machine.",
            "It can tell how unfamiliar a window is (`novelty`), but has no classifier to test.",
        ]
    validation = evaluation.validation()
    if validation.passed_on_unseen_bearings:
        verdict = "Trust this classifier on this kind of machine: it passed on unseen bearings."
    elif validation.unseen_bearings:
        verdict = "Do not rely on this classifier: it fell short on bearings that it had not seen."
    elif validation.macro_f1 < TRUSTED_MACRO_F1:
        verdict = "Do not rely on this classifier: it fell short, even with bearings that it knew."
    else:
        verdict = "Take this classifier as a hint: not every class was tested on an unseen bearing."
    how = SPLITS.get(evaluation.split, f"by `{evaluation.split}`")
    sentences = [
        verdict,
        f"On {validation.windows} windows held out {how}, the int8 model named the condition "
        f"rightly in {validation.accuracy:.1%} (macro-F1 {validation.macro_f1:.2f}).",
        f"It called {evaluation.missed_damage:.1%} of damaged windows healthy, and "
        f"{evaluation.false_alarms:.1%} of healthy windows damaged.",
    ]
    if evaluation.truth.graded_faults:
        sentences.append(
            f"Type and grade were both right in {evaluation.type_and_grade_accuracy:.1%}."
        )
    if not validation.passed_on_unseen_bearings:
        sentences.append("The agent publishes its opinion, but raises no warning on that alone.")
    return [*sentences, *evaluation.leaks()]
