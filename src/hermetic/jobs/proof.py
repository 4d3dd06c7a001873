"""The crash proof: a clean run, then one for each fault at each boundary, from one checkpoint."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from hermetic import effects
from hermetic.database.install import qualified
from hermetic.effects import Effect
from hermetic.errors import HermeticError
from hermetic.jobs import comparing, seams, verdicts, workers
from hermetic.jobs.adapter import Job, QueueAdapter
from hermetic.jobs.runner import Runner
from hermetic.jobs.trace import Trace
from hermetic.jobs.verdicts import Crash, CrashProof
from hermetic.jobs.workers import ANSWER_LOST, KILLED, Point

MOST_POINTS = 32
_MOST_STRETCHES = 200
_SECOND = timedelta(seconds=1, milliseconds=1)
_MOVE_SEQUENCES = """
    select count(nextval(oid)) from pg_class, generate_series(1, 3)
    where relkind = 'S' and relnamespace <> 'information_schema'::regnamespace
      and relpersistence <> 't'
"""
# The journal is this database's alone, where other workers and programs move the server's snapshot
# too. The snapshot stands in only once counting would make a long loop quadratic.
_COMMITTED = qualified("""
    select case when count(*) < 1000 then count(*)::text else pg_current_snapshot()::text end
    from (select from hermetic.journal where epoch = (select hermetic.now()) limit 1000) written
""")


@dataclass(frozen=True)
class Terms:
    """What a test has said about the job."""

    may_repeat: Mapping[str, str] = field(default_factory=dict)
    may_lose: Mapping[str, str] = field(default_factory=dict)
    failing: str | None = None
    undone_by: Mapping[str, str] = field(default_factory=dict)


class _Plan:
    """Counts the crossings of all the workers of one run, and strikes at one of them."""

    def __init__(self, crash: Crash | None, commits: Callable[[], object]) -> None:
        self.crash, self.struck = crash, False
        self.points: Counter[Point] = Counter()
        self.visits: Counter[Point] = Counter()
        """Also those that wrote nothing, or came after the fault."""
        self.seen: object = None
        """What had been committed at the last look. None once the queue itself has written."""
        self._commits = commits

    @property
    def _counts_commits(self) -> bool:
        return not self.struck and (not self.crash or self.crash.point.kind == "commit")

    def look(self) -> None:
        if self.seen is None and self._counts_commits:
            self.seen = self._commits()

    def _anything_committed(self) -> bool:
        before, self.seen = self.seen, None
        self.look()
        return self._counts_commits and self.seen != before

    def fault(self, point: Point) -> str | None:
        self.visits[point] += 1
        if self.struck or (point.kind == "commit" and not self._anything_committed()):
            return None
        self.points[point] += 1
        if self.crash and (self.crash.point, self.crash.number) == (point, self.points[point]):
            self.struck = True
            return self.crash.fault
        return None


class _Worker(workers.Worker):
    def __init__(self, plan: _Plan) -> None:
        super().__init__()
        self._plan, plan.seen = plan, None

    def fault(self, point: Point) -> str | None:
        return self._plan.fault(point)

    def sending(self) -> None:
        self._plan.look()

    def library_wrote(self) -> None:
        self._plan.seen = None


class Prover:
    def __init__(
        self, runner: Runner, enqueue: Callable[[], tuple[QueueAdapter, Job]], terms: Terms
    ) -> None:
        self._runner, self._enqueue, self._terms = runner, enqueue, terms
        self._sandbox = runner.queues.sandbox
        self._masks: dict[timedelta, comparing.Masks | None] = {}

    def prove(self) -> CrashProof:
        __tracebackhide__ = True
        prepare_for_faults(self._runner)
        for name in self._sandbox.databases:
            self._sandbox.changes(name, 0)  # It is refused where there is no journal.
        self._earlier, self._keys = {job.id for job in self._runner.queued()}, self._redis_keys()
        plan = _Plan(None, self._commits)
        trace, self._clean, self._took = self._run(plan)
        self._visits = plan.visits
        proof = CrashProof(self._name, trace, self._clean)
        if error := verdicts.of_clean_run(trace, self._terms.failing, self._terms.undone_by):
            return proof.with_finding("diverged" if "DIVERGED" in error.code else "unproven", error)
        if len(plan.points) > MOST_POINTS:
            return proof.with_finding(
                "unproven", verdicts.unbounded(proof, plan.points, MOST_POINTS)
            )
        proof.points = list(plan.points)
        for crash in self._crashes(plan.points):
            self._judge(crash, proof)
            proof.runs.append(crash)
            if crash.verdict == "unproven":
                break
        return proof

    def _crashes(self, points: Counter[Point]) -> Iterator[Crash]:
        """A loop is struck in its first round and its last."""
        deaths = self._adapter.deaths
        for point, count in points.items():
            for number in dict.fromkeys((1, count)):
                yield from (Crash(point, number, KILLED, death) for death in deaths)
                yield Crash(point, number, ANSWER_LOST, deaths[0])

    def _commits(self) -> object:
        """This changes whenever a transaction that wrote has ended."""
        databases = self._sandbox.databases.values()
        return [each.admin.value(_COMMITTED) for each in databases]

    def _redis_keys(self) -> dict[str, bytes]:
        own = [pattern for each in self._runner.queues.adapters for pattern in each.redis_keys]
        return effects.redis_keys(self._sandbox, own)

    @contextmanager
    def _checkpoint(self, key: str) -> Iterator[None]:
        __tracebackhide__ = True
        first = len(self._runner.executions)
        try:
            with self._sandbox.scope("a crash proof", key):
                yield
        finally:
            del self._runner.executions[first:]
            seams.forget()

    def _run(
        self, plan: _Plan, shift: timedelta | None = None
    ) -> tuple[Trace, list[Effect], timedelta]:
        """The job runs alone, and those that it enqueues stay queued."""
        __tracebackhide__ = True
        clock = self._runner.clock
        with self._checkpoint("a shifted crash proof" if shift else "a crash proof"):
            started = clock.now()
            if shift:
                clock.advance(shift)
                for database in self._sandbox.databases.values():
                    database.admin.value(_MOVE_SEQUENCES)
            self._adapter, job = self._enqueue()
            self._adapter.fail_step(self._terms.failing)
            try:
                trace, left = self._finish(job, plan)
            finally:
                self._adapter.fail_step(None)
            self._name = trace.executions[0].name if trace.executions else job.name
            return trace, self._effects(left, self._earlier | {job.id}), clock.now() - started

    def _finish(self, job: Job, plan: _Plan) -> tuple[Trace, list[Job]]:
        """With the jobs that are then queued."""
        __tracebackhide__ = True
        runner, trace = self._runner, Trace(job=job)
        for _ in range(_MOST_STRETCHES):
            delivery = runner.claim(lambda job_id: job_id == job.id)
            if delivery is None:
                waits = any(other.id == job.id for other in runner.queued())
                if not (waits and (due := runner.next_timer(runner.clock.now()))):
                    break
                runner.clock.set(due)
                continue
            worker = _Worker(plan)
            trace.executions.append(runner.execute(delivery, worker))
            seams.end_sessions(self._sandbox, worker)
            if worker.dead and plan.crash:
                with workers.aside():
                    plan.crash.loss = delivery.recover(plan.crash.death)
                if plan.crash.loss:
                    break
                continue
            left = runner.queued()
            if all(other.id != job.id for other in left):
                return trace, left
        return trace, runner.queued()

    def _effects(self, queued: list[Job], known: set[str]) -> list[Effect]:
        adapters = self._runner.queues.adapters
        gathered = effects.gather(
            self._sandbox,
            without=[name for adapter in adapters for name in adapter.tables],
            but=[name for adapter in adapters for name in adapter.messages],
        )
        made = list(filter(effects.changes_something, gathered))
        made += effects.redis_changes(self._keys, self._redis_keys())
        for job in queued:
            if job.id not in known:
                made.append(effects.enqueued(job.name, [job.args, job.kwargs], job.key, job))
        return comparing.distinct(made)

    def _judge(self, crash: Crash, proof: CrashProof) -> None:
        __tracebackhide__ = True
        plan, terms = _Plan(crash, self._commits), self._terms
        crash.trace, made, elapsed = self._run(plan)
        if not plan.struck:
            crash.verdict = "unproven"
            proof.with_finding("unproven", verdicts.unreached(proof, crash))
            return
        again = plan.visits[crash.point] > self._visits[crash.point]
        finished = verdicts.ended_alike(crash, proof.trace, tried_again=again)
        found = self._differences(made, elapsed, whole=finished)
        errors = [verdicts.diverged(proof, crash, each) for each in found]
        if finished and (wrong := verdicts.of_undoing(crash.trace, terms.undone_by)):
            errors.append(wrong)
        if errors:
            crash.verdict = "diverged"
        elif unrecovered := verdicts.unrecovered(proof, crash, finished=finished):
            crash.verdict, errors = unrecovered[0], [unrecovered[1]]
        for error in errors:
            proof.with_finding(crash.verdict, error)

    def _differences(
        self, made: list[Effect], elapsed: timedelta, *, whole: bool
    ) -> list[comparing.Difference]:
        """Of a run that did not reach the job's end, only what it repeated can be judged."""
        terms, apart = self._terms, max(elapsed, self._took)
        found = comparing.differences(self._clean, made, comparing.Masks(), terms.may_repeat, apart)
        more = Counter(e.label for e in made) - Counter(e.label for e in self._clean)
        if found and (whole or more):
            shifts = (self._generated(shift) for shift in (max(elapsed, _SECOND), _SECOND))
            if masks := next(filter(None, shifts), None):
                found = comparing.differences(self._clean, made, masks, terms.may_repeat, apart)
        return [
            each
            for each in found
            if (whole or each.how == "repeated")
            and not comparing.covers(
                terms.may_lose if each.how == "missing" else terms.may_repeat, each.effect
            )
        ]

    def _generated(self, shift: timedelta) -> comparing.Masks | None:
        """One more clean run, made only once some run has differed."""
        if shift not in self._masks:
            shifted = self._run(_Plan(None, tuple), shift)[1]
            self._masks[shift] = comparing.generated(self._clean, shifted, shift)
        return self._masks[shift]


def prepare_for_faults(runner: Runner) -> None:
    __tracebackhide__ = True
    if runner.clock.mode == "real":
        cause = "faults need a clock that can be moved, since recovery takes time"
        raise HermeticError("X_CLOCK_INVALID", cause, 'mark the test @pytest.mark.clock("frozen")')
    for check in workers.before_faults:
        check()
    seams.install()
