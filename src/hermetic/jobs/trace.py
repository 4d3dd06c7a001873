"""What the workers did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from hermetic import callsite, redact
from hermetic.errors import HermeticError
from hermetic.jobs.adapter import Job, StepRun


@dataclass(frozen=True, repr=False)
class Execution:
    """One stretch of one job on a worker."""

    job: Job
    at: datetime
    outcome: str
    """One of "completed", "retried", "failed", "suspended", "cancelled", "expired" and "killed"."""
    result: Any = None
    error: BaseException | None = None
    steps: Sequence[StepRun] = ()
    actor: Any = None
    tenant: Any = None

    @property
    def name(self) -> str:
        return self.job.name

    def __repr__(self) -> str:
        error = f": {type(self.error).__name__}: {self.error}" if self.error else ""
        return redact.text(f"{self.name} {self.outcome} at {self.at.isoformat()}{error}")


@dataclass
class StepCount:
    executions: int = 0
    """Times that its body ran. A replay from storage is none."""
    status: str = "failed"
    """Or "completed"."""


@dataclass
class Trace:
    executions: list[Execution] = field(default_factory=list)
    job: Job | None = None
    """The one that `jobs.run` enqueued."""

    def __iter__(self) -> Iterator[Execution]:
        return iter(self.executions)

    def __len__(self) -> int:
        return len(self.executions)

    @property
    def outcomes(self) -> list[str]:
        return [execution.outcome for execution in self]

    @property
    def steps(self) -> dict[str, StepCount]:
        """In the order in which they first ran, where the library has steps."""
        counts: dict[str, StepCount] = {}
        for run in (run for execution in self for run in execution.steps):
            count = counts.setdefault(run.name, StepCount())
            count.executions += 1
            count.status = "completed" if run.completed else "failed"
        return counts

    @property
    def last(self) -> Execution | None:
        """Of the job that `jobs.run` enqueued, or else of any."""
        own = [e for e in self if self.job is None or e.job.id == self.job.id]
        return own[-1] if own else None

    @property
    def result(self) -> Any:
        """What `last` returned. If it did not complete, this raises."""
        __tracebackhide__ = True
        last = self.last
        if last and last.outcome == "completed":
            return last.result
        error = last.error if last else None
        raise HermeticError(
            "X_JOB_INCOMPLETE",
            f"the job has no result: {last!r}" if last else "the job has no result: it has not run",
            'mend its error, or let it finish with jobs.tick("1h")',
            at=callsite.raising_line(error) if error else None,
        ) from error

    def assert_steps(self, *names: str) -> None:
        """Exactly these steps ran, in this order."""
        __tracebackhide__ = True
        if list(self.steps) != list(names):
            cause = f"the steps that ran are {list(self.steps)}, and not {list(names)}"
            raise HermeticError("X_JOB_STEPS_DIFFER", cause, "correct the job, or the list")
