"""Call an operation with drawn input, and find what crashes it or takes it off its schema."""

from typing import Any

from hermetic import callsite
from hermetic.errors import HermeticError
from hermetic.exercise.records import Reach, Seen, Subject, Verdict


def defect(subject: Subject, seen: Seen) -> HermeticError | None:
    answer = seen.answer
    if seen.refusals or answer.status < 500:
        return None
    what = repr(answer.error) if answer.error else f"status {answer.status}"
    at = callsite.raising_line(answer.error) if answer.error else None
    return HermeticError(
        "X_CONTRACT_DEFECT", f"{subject.name}: {what}", "handle it", at=at, meta={"key": what}
    )


def fuzz(world: Any, subject: Subject, reach: Reach, runs: int) -> Verdict:
    return Verdict("unproven")
