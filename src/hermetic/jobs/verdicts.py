"""What a crash proof found, and how that is put into words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from hermetic import callsite
from hermetic.effects import Effect
from hermetic.errors import HermeticError
from hermetic.jobs.adapter import Loss
from hermetic.jobs.comparing import Difference
from hermetic.jobs.trace import Trace
from hermetic.jobs.workers import KILLED, Point

_WORST_FIRST = ("diverged", "lost", "stuck", "unproven", "held")
_ROWS = (
    "commit it in one transaction with a mark that the job checks first, or give the table a unique "
    "key and insert with ON CONFLICT DO NOTHING"
)
_ONCE = {
    "request": "send an Idempotency-Key header that is the same on every attempt, such as the order's id, "
    "with the same body each time",
    "mail": "give the mail a Message-ID that is the same on every attempt, such as one from the order's id, "
    "and the same text each time",
    "redis": "write a value that is the same on every attempt, with SET, HSET or SADD",
    "enqueue": "enqueue it with a dedupe key, or in the transaction that marks the work as done",
}
_HOW = {
    "repeated": "this happened more often than in a clean run",
    "different": "this is not what a clean run leaves",
    "missing": "this never happened, though the job ended as in a clean run",
}


@dataclass(repr=False)
class Crash:
    """One run, with one fault."""

    point: Point
    number: int
    """Which crossing of the point."""
    fault: str
    """ "killed" or "answer lost"."""
    death: str
    verdict: str = "held"
    trace: Trace = field(default_factory=Trace)
    loss: Loss | None = None

    @property
    def boundary(self) -> str:
        return self.point.kind

    def __str__(self) -> str:
        kind, at = self.point.kind, f" ({self.point.at})" if self.point.at else ""
        side = "before" if kind in ("acknowledgement", "step write") else "after"
        if self.fault == KILLED:
            return f"the {self.death} was killed {side} the {kind}{at}"
        return f"the answer to the {kind}{at} was lost"

    def __repr__(self) -> str:
        return f"{self.verdict}: {self}"


@dataclass(repr=False)
class CrashProof:
    name: str
    trace: Trace
    """Of the clean run."""
    effects: list[Effect]
    points: list[Point] = field(default_factory=list)
    runs: list[Crash] = field(default_factory=list)
    _found: dict[object, tuple[str, HermeticError]] = field(default_factory=dict)
    _read: bool = False

    @property
    def verdict(self) -> str:
        """The worst of "diverged", "lost", "stuck", "unproven" and "held"."""
        self._read = True
        return min(
            (verdict for verdict, _ in self._found.values()), default="held", key=_WORST_FIRST.index
        )

    @property
    def findings(self) -> list[HermeticError]:
        """One for each effect or setting, the worst first."""
        self._read = True
        ranked = sorted(self._found.values(), key=lambda found: _WORST_FIRST.index(found[0]))
        return [error for _, error in ranked]

    def with_finding(self, verdict: str, error: HermeticError) -> "CrashProof":
        self._found.setdefault((error.code, error.meta.get("effect"), error.fix), (verdict, error))
        return self

    def __repr__(self) -> str:
        return f"<CrashProof of {self.name}: {len(self.runs)} runs at {len(self.points)} points>"


def of_clean_run(
    trace: Trace, failing: str | None, undone_by: Mapping[str, str]
) -> HermeticError | None:
    last = trace.last
    if failing and failing not in trace.steps:
        cause = f'the job never came to a step "{failing}"; it ran {list(trace.steps)}'
        return HermeticError("X_JOB_CRASH_UNPROVEN", cause, "give failing= one of those")
    if last and (last.outcome == "completed" or (failing and last.outcome == "failed")):
        return of_undoing(trace, undone_by)
    return HermeticError(
        "X_JOB_CRASH_UNPROVEN",
        f"the job does not finish even with no fault: {last!r}"
        if last
        else "the job was never due",
        "give it the rows, mocks and events that it needs, until jobs.run(...).result works",
        at=callsite.raising_line(last.error) if last and last.error else None,
    )


def of_undoing(trace: Trace, undone_by: Mapping[str, str]) -> HermeticError | None:
    """Each step that completed is undone, the last one first."""
    done = [name for name, count in trace.steps.items() if count.status == "completed"]
    wanted = [undone_by[name] for name in reversed(done) if name in undone_by]
    undone = [name for name in done if name in undone_by.values()]
    if undone == wanted:
        return None
    cause = (
        f"the compensations that ran are {undone}, where {wanted} would undo the steps in reverse"
    )
    fix = "keep a list of the steps done, and on failure undo them from its end, each in a step"
    return HermeticError("X_JOB_CRASH_DIVERGED", cause, fix)


def ended_alike(crash: Crash, clean: Trace, *, tried_again: bool) -> bool:
    """A job that met a lost answer once and dealt with it in its own way has not."""
    last, wanted = crash.trace.last, clean.last
    if crash.loss or not (last and wanted):
        return False
    if last.outcome == "killed":  # The queue has settled it, and has nothing to deliver again.
        return True
    ran_again = len(crash.trace) > len(clean) or _steps_run(crash.trace) > _steps_run(clean)
    return last.outcome == wanted.outcome and (crash.fault == KILLED or ran_again or tried_again)


def _steps_run(trace: Trace) -> int:
    return sum(count.executions for count in trace.steps.values())


def diverged(proof: CrashProof, crash: Crash, difference: Difference) -> HermeticError:
    effect, how = difference
    fix = _ONCE.get(effect.kind, _ROWS)
    if how == "missing":
        fix = f"mark the work as done only after it, and {fix}"
    elif proof.trace.steps:
        fix = f"do it within a step, and {fix}"
    option = "may_lose" if how == "missing" else "may_repeat"
    return HermeticError(
        "X_JOB_CRASH_DIVERGED",
        f"{proof.name}: when {crash}, {_HOW[how]}:\n{effect.shown}",
        f'{fix}\nor, if that does no harm: jobs.using({option}={{"{effect.label}": "why"}})',
        at=crash.point.at,
        meta={"effect": effect.label, "how": how, "boundary": crash.boundary, "fault": crash.fault},
    )


def unrecovered(
    proof: CrashProof, crash: Crash, *, finished: bool
) -> tuple[str, HermeticError] | None:
    loss, last = crash.loss, crash.trace.last
    if not loss and crash.fault == KILLED and not finished:
        fix = "let the job pick up from what its first attempt has left"
        ending = "stuck" if last and last.outcome in ("suspended", "retried") else "lost"
        loss = Loss(ending, f"it was delivered again and did not finish: {last!r}", fix)
    if not loss:
        return None
    code = "X_JOB_CRASH_LOST" if loss.verdict == "lost" else "X_JOB_CRASH_STUCK"
    cause = f"{proof.name}: when {crash}, {loss.cause}"
    return loss.verdict, HermeticError(code, cause, loss.fix, at=crash.point.at)


def unreached(proof: CrashProof, crash: Crash) -> HermeticError:
    return HermeticError(
        "X_JOB_CRASH_UNPROVEN",
        f"{proof.name} did not come to the {crash.boundary} of its clean run a second time",
        "keep what it remembers between runs in the database, and not in the process",
        at=crash.point.at,
    )


def unbounded(proof: CrashProof, points: Iterable[Point], most: int) -> HermeticError:
    cause = f"{proof.name} has {len(list(points))} boundaries, and a proof covers at most {most}"
    fix = "split it into smaller jobs, or commit related writes in one transaction"
    return HermeticError("X_JOB_CRASH_UNBOUNDED", cause, fix)
