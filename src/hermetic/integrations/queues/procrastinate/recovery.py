"""Procrastinate leaves a dead worker's job in "doing", until a periodic task of the app retries it."""

import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from contextvars import Context
from datetime import timedelta
from itertools import product
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

from procrastinate.tasks import Task

from hermetic import callsite
from hermetic.integrations.queues.procrastinate.table import next_tick
from hermetic.jobs import workers
from hermetic.jobs.adapter import Loss

if TYPE_CHECKING:
    from hermetic.integrations.queues.procrastinate.delivery import Claim

_RECOVERING = re.compile(r"^get_stalled_jobs$|^retry_job|procrastinate_(jobs|retry_job)")
_WAITS = [timedelta(minutes=minutes) for minutes in (0.6, 10, 60, 24 * 60, 7 * 24 * 60)]
"""How long a task may let a job stall is its own secret, so it is run after each of these."""
_MOST_RUNS = 20
_TASK = """\
@app.periodic(cron="*/10 * * * *")
@app.task(queueing_lock="retry_stalled_jobs", pass_context=True)
async def retry_stalled_jobs(context, timestamp):
    for job in await context.app.job_manager.get_stalled_jobs():
        await context.app.job_manager.retry_job(job)"""


def recover(claim: "Claim") -> Loss | None:
    """The recovery runs in a checkpoint, and only what it did to this job is kept."""
    table, queues, dead = claim.table, claim.owner.queues, claim.row
    if not _is_stalled(claim):
        return None  # It was taken from this worker before it died.
    schedules = [each for each in table.periodic() if _recovers(each.task)]
    if not schedules:
        cause = 'it stays in "doing" for ever, since no periodic task calls get_stalled_jobs()'
        return Loss("stuck", cause, f"add this task:\n{_TASK}")
    errors: list[BaseException] = []
    with queues.sandbox.scope("a recovery", "a recovery"):
        earlier, died = {each.id for each in table.rows("todo")}, queues.clock.now()
        for wait, periodic in product(_WAITS, schedules):
            at = next_tick(periodic, max(died + wait, queues.clock.now()))
            table.defer_periodic(periodic, queues.clock.set(at))
            errors += _run_recoveries(claim, queue_only=False)
            if not _is_stalled(claim):
                break
        row, at = table.find(dead.id), queues.clock.now()
        again = [
            each
            for each in table.rows("todo")
            if each.id not in earlier
            and (each.task_name, each.task_kwargs) == (dead.task_name, dead.task_kwargs)
        ]
    if again:  # The job itself, or a copy that stands for it.
        queues.clock.set(at)
        job = again[0]
        table.line.manager.retry_job_by_id(
            dead.id, job.scheduled_at or at, job.priority, job.queue, job.lock
        )
        return None
    names = " and ".join(sorted({each.task.name for each in schedules}))
    fix = f"make {names} retry it, as this does:\n{_TASK}"
    if row and row.status == "doing":
        why = f", and raised {errors[-1]!r}" if errors else ""
        return Loss("stuck", f'{names} left it in "doing" for a week{why}', fix)
    return Loss("lost", f"{names} ended it and did not retry it", fix)


def lapse(claim: "Claim") -> bool:
    """Its worker is pruned for want of a heartbeat, and the app's recovery comes round."""
    table = claim.table
    schedules = [each for each in table.periodic() if _recovers(each.task)]
    if not (schedules and _is_stalled(claim)):
        return False
    table.dismiss(claim.row.worker_id)
    clock = claim.owner.queues.clock
    for periodic in schedules:
        table.defer_periodic(periodic, clock.set(next_tick(periodic, clock.now() + _WAITS[0])))
        _run_recoveries(claim, queue_only=True)
    return not _is_stalled(claim)


def _is_stalled(claim: "Claim") -> bool:
    row = claim.table.find(claim.row.id)
    return bool(row and (row.status, row.attempts) == ("doing", claim.row.attempts))


class _QueueOnly(workers.Worker):
    """Ends at its first step outside the queue, where it might wait for a paused worker's lock."""

    def pause(self) -> None:
        self.dead = True


def _run_recoveries(claim: "Claim", *, queue_only: bool) -> list[BaseException]:
    """A periodic task may leave the work to a task that it defers."""
    table, errors = claim.table, []

    def wanted(row: Any) -> bool:
        task = table.app_of(row.task_name).tasks.get(row.task_name)
        return bool(task and row.id != claim.row.id and _recovers(task))

    def run(other: "Claim") -> BaseException | None:
        other.queue_only = True
        if queue_only:
            workers.take_up(_QueueOnly())
        try:
            return other.run().error
        except workers.Killed:
            return None

    for _ in range(_MOST_RUNS):
        if not (other := claim.owner.take(table, wanted)):
            break
        if error := Context().run(run, other):
            errors.append(error)
    return errors


def _recovers(task: Any) -> bool:
    """Told from its code and the app's code that it names, so that no other task has to be run."""
    names: set[str] = set()
    seen: dict[int, Any] = {}
    holders, ahead = [], [task]
    while ahead:
        while ahead:
            each = ahead.pop()
            if id(each) in seen:
                continue
            seen[id(each)] = each
            if issubclass(type(each), Task):
                ahead.append(each.func)
            elif type(each) in (staticmethod, classmethod, MethodType):
                ahead.append(each.__func__)
            elif type(each) is FunctionType:
                for cell in each.__closure__ or ():
                    with suppress(ValueError):  # It is empty.
                        ahead.append(cell.cell_contents)
                ahead.append(getattr(each, "__wrapped__", None))
                if not callsite.is_library(each.__code__.co_filename) or each is task.func:
                    words = set(_words(each.__code__))
                    if any(map(_RECOVERING.search, words)):
                        return True
                    names |= words
                    ahead += (each.__globals__.get(word, sys.modules.get(word)) for word in words)
            elif type(each) is str and _RECOVERING.search(each):
                return True
            elif _is_the_apps(each):
                holders.append(each)
        found = (inspect.getattr_static(each, name, None) for each in holders for name in names)
        ahead = [each for each in found if id(each) not in seen]
    return False


def _words(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words(constant)
        elif isinstance(constant, str):
            yield constant


def _is_the_apps(holder: Any) -> bool:
    """A module, a class or an instance. By `type`, since a lazy object wakes at `isinstance`."""
    kind = holder if issubclass(type(holder), type) else type(holder)
    module = holder if kind is ModuleType else sys.modules.get(kind.__module__)
    file = getattr(module, "__file__", None)
    return bool(file and not callsite.is_library(file))
