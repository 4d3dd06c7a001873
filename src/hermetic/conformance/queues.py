"""What every queue adapter must do. Run it with `suite.against(mine=lambda: Subject(...))`."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from hermetic import SharedExamples
from hermetic.jobs import proof, seams, workers
from hermetic.jobs.adapter import Delivery, Job, Loss
from hermetic.jobs.handle import Jobs

suite = SharedExamples("a queue adapter")
keyed = SharedExamples("a queue with keys")
"""Its subject is a function: of a key and a value, it enqueues `perform("echo", value)` by the
library's own call, and returns also where the library refuses a second job with that key."""
_HOUR = timedelta(hours=1)
_calls: list[tuple[str, Any]] = []


@dataclass(frozen=True)
class Subject:
    task: Any
    """A task with no retries of its errors, whose body is `return perform(action, value)`."""
    delay: Callable[[int, str], object]
    """Enqueues it by the library's own call, that many seconds from now, with that one argument."""
    redelivers: bool = True
    """Whether the task comes back once its worker has died."""
    keywords: bool = True
    """Whether a job can have keyword arguments."""
    positional: bool = True
    """Whether it can have others."""


def perform(action: str, value: Any = None) -> Any:
    _calls.append((action, value))
    if action == "fail":
        raise ValueError("the task was told to fail")
    if action == "die" and (worker := workers.current()):
        worker.strike(workers.KILLED, None)
    return value


class _FailsToAcknowledge(workers.Worker):
    def __init__(self, fault: str) -> None:
        super().__init__()
        self._fault = fault

    def fault(self, point: workers.Point) -> str | None:
        return self._fault if point.kind == "acknowledgement" and not self.struck else None


def _enqueue(subject: Subject, jobs: Jobs, *given: object, name: str | None = None) -> Job:
    if subject.positional:
        return jobs.enqueue(name or subject.task, *given)
    return jobs.enqueue(name or subject.task, **dict(zip(("action", "value"), given, strict=False)))


def _ids(found: list[Job]) -> list[str]:
    return [job.id for job in found]


def _claim(jobs: Jobs, job: Job) -> Delivery:
    delivery = jobs._runner.claim(lambda job_id: job_id == job.id)
    assert delivery, "a job that is due and allowed was not handed out"
    assert delivery.job.id == job.id, "`claim` gave a job that was not allowed"
    return delivery


def _kill(jobs: Jobs, job: Job, worker: workers.Worker) -> Loss | None:
    proof.prepare_for_faults(jobs._runner)
    delivery = _claim(jobs, job)
    outcome = jobs._runner.execute(delivery, worker).outcome
    seams.end_sessions(jobs._queues.sandbox, worker)
    seams.forget()
    assert outcome == "killed", 'the job was settled outside `boundary("acknowledgement")`'
    with workers.aside():
        return delivery.recover(delivery.adapter.deaths[0])


def _check_recovery(subject: Subject, jobs: Jobs, job: Job, loss: Loss | None) -> None:
    again = [
        (execution.job.id, execution.outcome) for execution in jobs.tick("1h", schedules=False)
    ]
    if subject.redelivers:
        assert loss is None, f"the job was to come back, but {loss}"
        assert again == [(job.id, "completed")], f"the job was to run once more, but ran {again}"
        assert not jobs.in_flight(), "a job that has ended is still in flight"
    else:
        assert loss, "a dead worker's job was neither delivered again nor reported"
        assert loss.verdict in ("lost", "stuck"), f"{loss.verdict} is no verdict of a loss"
        assert loss.cause, "a loss needs a cause"
        assert loss.fix, "a loss needs a fix"
        assert not again, "a job that was reported as gone ran again"


@suite.example
def test_an_enqueue_waits_for_a_worker(subject: Subject, jobs: Jobs) -> None:
    _calls.clear()
    args: list[object] = ["echo"] if subject.keywords else ["echo", 1]
    kwargs: dict[str, object] = {"value": 1} if subject.keywords else {}
    if not subject.positional:
        kwargs["action"] = args.pop()
    job = jobs.enqueue(subject.task, *args, **kwargs)
    assert not _calls, "the job ran as it was enqueued"
    found = [(j.id, list(j.args), dict(j.kwargs), j.due) for j in jobs.queued()]
    assert found == [(job.id, args, kwargs, None)], f"`queued` gave {found}"
    assert jobs.drain(schedules=False).result == 1, "the job's result did not reach the trace"
    assert _calls == [("echo", 1)], f"the job was to run once, but ran as {_calls}"
    assert not jobs.queued() + jobs.in_flight(), "a job that has ended is still there"


@suite.example
def test_a_task_is_found_by_the_name_of_its_jobs(subject: Subject, jobs: Jobs) -> None:
    _enqueue(subject, jobs, "echo")
    name = jobs.drain(schedules=False).executions[0].name
    _enqueue(subject, jobs, "echo", 2, name=name)
    assert jobs.drain(schedules=False).result == 2, f"{name} is another task's name"
    adapter, _ = jobs._queues.find(subject.task)
    assert not adapter.owns(object()), "`owns` takes anything for a task"


@suite.example
def test_a_job_is_claimed_once(subject: Subject, jobs: Jobs) -> None:
    delivery = _claim(jobs, _enqueue(subject, jobs, "echo"))
    assert jobs._runner.claim() is None, "two workers got the same job"
    assert not jobs.queued(), "a job that a worker holds is still queued"
    assert jobs._runner.execute(delivery).outcome == "completed", "a claimed job did not complete"


@suite.example
def test_only_an_allowed_job_is_claimed(subject: Subject, jobs: Jobs) -> None:
    first, second = (_enqueue(subject, jobs, "echo", number) for number in (1, 2))
    assert jobs._runner.claim(lambda _: False) is None, "`claim` gave a job that was not allowed"
    jobs._runner.execute(_claim(jobs, second))
    assert _ids(jobs.queued()) == [first.id], "the job that was passed over has left the queue"
    assert jobs.drain(schedules=False).result == 1, "the job that was passed over did not run"


@suite.example
def test_a_delay_follows_the_clock(subject: Subject, jobs: Jobs, clock: Any) -> None:
    wanted = clock.now() + _HOUR
    subject.delay(int(_HOUR.total_seconds()), "echo")
    [due] = [job.due for job in jobs.queued()]
    assert due, "a delayed job has no `due`"
    assert abs(due - wanted) <= timedelta(seconds=1), f"a job for {wanted} is due at {due}"
    assert not jobs.tick("59m", schedules=False), "a delayed job ran early"
    ran = [(execution.outcome, execution.at) for execution in jobs.tick("1h", schedules=False)]
    assert ran == [("completed", due)], f"a job that is due at {due} ran as {ran}"


@suite.example
def test_arguments_are_serialized(subject: Subject, jobs: Jobs) -> None:
    value: dict[str, Any] = {"text": "é'\"\\%s", "numbers": [1, 2.5, None, True]}
    _enqueue(subject, jobs, "echo", value)
    value["numbers"].clear()
    arrived = jobs.drain(schedules=False).result
    assert arrived == value | {"numbers": [1, 2.5, None, True]}, f"the job was given {arrived}"


@suite.example
def test_a_failed_job_stays_failed(subject: Subject, jobs: Jobs) -> None:
    _enqueue(subject, jobs, "fail")
    jobs.drain(schedules=False)
    jobs.tick("30d", schedules=False)
    assert jobs.trace.outcomes[-1:] == ["failed"], f"a failing job ran as {jobs.trace.outcomes}"
    assert jobs.trace.outcomes.count("failed") == 1, "a failed job was delivered again"
    error = jobs.trace.executions[-1].error
    assert isinstance(error, ValueError), f"the trace has {error!r}, and not the job's error"
    assert not jobs.queued() + jobs.in_flight(), "a job that has failed is still there"


@suite.example
def test_a_worker_that_dies_in_the_job_settles_nothing(subject: Subject, jobs: Jobs) -> None:
    job = _enqueue(subject, jobs, "die")
    _check_recovery(subject, jobs, job, _kill(jobs, job, workers.Worker()))


@suite.example
def test_a_worker_that_dies_before_it_acknowledges(subject: Subject, jobs: Jobs) -> None:
    job = _enqueue(subject, jobs, "echo")
    if subject.redelivers:
        _check_recovery(subject, jobs, job, _kill(jobs, job, _FailsToAcknowledge(workers.KILLED)))
    else:  # Such a queue may have acknowledged the job before it began.
        jobs._runner.execute(_claim(jobs, job), _FailsToAcknowledge(workers.KILLED))
        assert not jobs.tick("1h", schedules=False), "the job came back with no recovery"


@suite.example
def test_a_lapsed_lease_gives_the_job_to_one_more_worker(subject: Subject, jobs: Jobs) -> None:
    job = _enqueue(subject, jobs, "echo")
    slow = _claim(jobs, job)
    with workers.aside():
        lapsed = slow.lapse()
    if lapsed:
        again = [(each.job.id, each.outcome) for each in jobs.tick("1h", schedules=False)]
        assert again == [(job.id, "completed")], f"a job whose lease had lapsed ran as {again}"
    else:
        assert jobs._runner.claim() is None, "`lapse` said False, and the job was handed out again"
    jobs._runner.execute(slow)
    assert not jobs.tick("1h", schedules=False), "the first worker's late end brought the job back"
    assert not jobs.queued() + jobs.in_flight(), "a job that has ended is still there"


@suite.example
def test_a_settled_job_is_not_recovered(subject: Subject, jobs: Jobs) -> None:
    delivery = _claim(jobs, _enqueue(subject, jobs, "echo"))
    jobs._runner.execute(delivery)
    with workers.aside():
        loss = delivery.recover(delivery.adapter.deaths[0])
    assert loss is None, f"a job that had completed was reported: {loss}"
    assert not jobs.tick("1h", schedules=False), "a job that had completed was delivered again"


@suite.example
def test_a_cancelled_job_does_not_run(subject: Subject, jobs: Jobs) -> None:
    _calls.clear()
    _enqueue(subject, jobs, "echo", "kept")
    _enqueue(subject, jobs, "echo", "cancelled")
    subject.delay(60, "delayed")
    for job in jobs.queued():
        if "kept" not in (*job.args, *job.kwargs.values()):
            jobs.cancel(job)
    jobs.tick("1h", schedules=False)
    assert _calls == [("echo", "kept")], f"after two of three were cancelled, these ran: {_calls}"


@suite.example
def test_the_queue_follows_a_checkpoint(subject: Subject, jobs: Jobs) -> None:
    job = _enqueue(subject, jobs, "echo", 1)
    for _ in range(2):
        with jobs._queues.sandbox.scope("a checkpoint", "a checkpoint"):
            assert jobs.drain(schedules=False).result == 1, "a job from before did not run"
            _enqueue(subject, jobs, "echo", 2)
            subject.delay(60, "echo")
        assert _ids(jobs.queued()) == [job.id], "the queue is not as it was at the checkpoint"


@keyed.example
def test_a_key_is_held_while_its_job_waits(
    subject: Callable[[str, int], object], jobs: Jobs
) -> None:
    for key, value in (("one", 1), ("one", 2), ("another", 3)):
        subject(key, value)
    ran = sorted(execution.result for execution in jobs.drain(schedules=False))
    assert ran == [1, 3], f"jobs 1 and 2 had one key and 3 another, and these ran: {ran}"
    subject("one", 4)
    ran = [execution.result for execution in jobs.drain(schedules=False)]
    assert ran == [4], "a key was still held after its job had ended"
