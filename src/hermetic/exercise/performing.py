"""Make one call, or run one job, and gather all that it did."""

from collections.abc import Callable, Mapping
from typing import Any

from hermetic import effects, ledger
from hermetic.api.operations import Answer, Call
from hermetic.database import observer
from hermetic.errors import HermeticError
from hermetic.exercise import complaints
from hermetic.exercise.records import Seen
from hermetic.jobs.runner import Identity, Runner
from hermetic.loops.recording import recording
from hermetic.scope import Scope


def observe(runner: Runner, call: Call, act: Callable[[], Answer], closely: bool = True) -> Seen:
    """In a scope that is never left, and so ends with the one around it.

    Unless `closely`, its rows, mail and requests are read only if the answer may be a refusal.
    """
    sandbox, adapters = runner.queues.sandbox, runner.queues.adapters
    earlier, waiting = ledger.take(), {job.id for job in runner.queued()}
    sandbox.enter(Scope(sandbox.current.label, "block"))
    with recording() as heard:
        answer = act()
    if answer.error and len(answer.error.args) > 1:
        # Django's ProtectedError holds instances, whose repr may query rows that are undone by then.
        answer.error.args = tuple(part for part in answer.error.args if isinstance(part, str | int))
    ledger.enter(ledger.phase)  # Hear from child processes.
    tables = [table for each in adapters for table in each.tables]
    found = effects.gather(sandbox, without=tables) if closely or _is_unclear(answer) else []
    found += [
        effects.enqueued(job.name, [job.args, job.kwargs], job.key, job)
        for job in runner.queued()
        if job.id not in waiting
    ]
    refusals = ledger.take()
    for error in earlier:
        ledger.record(error)
    return Seen(call, answer, found, list(heard), refusals)


def _is_unclear(answer: Answer) -> bool:
    return answer.status < 400 and (answer.status >= 300 or bool(complaints.of(answer)))


def job(runner: Runner, task: Any, call: Call, identity: Identity) -> Seen:
    """It runs alone: what it enqueues stays queued."""
    arguments: Mapping[str, Any] = call.body or {}
    try:
        _, queued = runner.enqueue(task, (), arguments, identity)
    except HermeticError:
        raise
    except Exception as error:
        return Seen(call, Answer(400, {}, f"{type(error).__name__}: {error}".encode()), [], [], [])

    def run() -> Answer:
        with observer.own():
            delivery = runner.claim(lambda job_id: job_id == queued.id)
        if delivery is None:
            return Answer(400, {}, b"no worker took it")
        done = runner.execute(delivery)
        runner.executions.clear()
        if done.error:
            return Answer(500, {}, b"", done.error)
        return Answer(200, {}, repr(done.result).encode())

    return observe(runner, call, run)
