"""One line of `spallwatch check`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    step: str
    passed: bool
    detail: str
    fix: str = ""
    warns: bool = False  # it passed, but the fix is worth making
