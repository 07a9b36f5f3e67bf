"""What the trained networks make of one window."""

from dataclasses import dataclass

from edge.window import FloatArray


@dataclass(frozen=True)
class Prediction:
    novelty: float  # above 1, the model has not seen the like
    fault: str | None  # "none" for healthy; None without a classifier
    confidence: float | None
    grades: dict[str, float]  # for each graded fault, its grade if that is the fault
    is_tested: bool = False  # the classifier passed a test on bearings that it had not seen
    trained_total_db: FloatArray | None = None  # of its own healthy machine, if at this speed

    def severity_of(self, fault: str | None) -> float | None:
        return 0.0 if fault == "none" else self.grades.get(fault or "")
