"""Whether to trust a model, in plain words."""

from edge.model.model_file import TRUSTED_MACRO_F1
from trainer.evaluation import Evaluation

SPLITS = {"windows": "at random", "time": "by time"}


def trust_in_words(evaluation: Evaluation) -> list[str]:
    """The verdict, then its grounds."""
    if evaluation.truth.is_fleet:
        return _fleet_in_words(evaluation)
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
    if grades := evaluation.grade_scores().get("recordings"):
        sentences.append(
            f"Damaged recordings were graded exactly in {grades.exact:.1%} and within one grade in "
            f"{grades.within_one:.1%}; the mean error was {grades.mean_error:.2f} grades."
        )
    if not validation.passed_on_unseen_bearings:
        sentences.append("The agent publishes its opinion, but raises no warning on that alone.")
    return [*sentences, *evaluation.leaks()]


def _fleet_in_words(evaluation: Evaluation) -> list[str]:
    validation = evaluation.validation()
    if trusted := ", ".join(validation.trusted_faults):
        verdict = f"Trust this fleet model to name {trusted}: it passed on unseen machines."
    elif evaluation.on_unseen_machines:
        verdict = "Take this fleet model as a hint: it earned no part's name on unseen machines."
    else:
        verdict = "Take this fleet model as a hint: this split holds out no whole machine."
    how = SPLITS.get(evaluation.split, f"by `{evaluation.split}`")
    sentences = [
        verdict,
        f"On {len(evaluation.truth)} recordings held out {how}, the int8 model named the "
        f"condition rightly in {validation.accuracy:.1%} (macro-F1 {validation.macro_f1:.2f}).",
        f"It called {evaluation.missed_damage:.1%} of damaged recordings healthy, and "
        f"{evaluation.false_alarms:.1%} of healthy ones damaged.",
    ]
    sentences += [
        f"When it was sure of {fault}, it was right in {right} of {said}."
        for fault, (right, said) in evaluation.names_offered().items()
    ]
    sentences += [
        f"No other machine has {fault}, so it counts as wrong on {fold.name}."
        for fold in evaluation.folds
        for fault in fold.test.classes
        if fault not in fold.training.classes
    ]
    sentences.append("It never raises or lowers a state, and only the lines name a race.")
    return [*sentences, *evaluation.leaks()]
