"""Assert what a request leaves behind."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from hermetic import effects, sandbox
from hermetic.effects import Effect
from hermetic.errors import HermeticError
from hermetic.jobs import comparing, queues

T = TypeVar("T")
_DENIALS = (401, 403, 404)
_SHOWN = 10


def assert_idempotent(send: Callable[[], T], *, ignore: Iterable[str] = ()) -> T:
    """Send twice, and return the second answer, which must have changed nothing.

    The first must succeed and change something. `ignore` holds patterns of tables to leave out.
    """
    __tracebackhide__ = True
    code, tables = "X_TEST_NOT_IDEMPOTENT", _tables(ignore)
    before = _state(tables)
    if (status := _status(send())) >= 400:
        cause = f"the first request got {status}, so sending it again proves nothing"
        raise HermeticError(code, cause, "send a request that succeeds")
    if not _between(before, once := _state(tables)):
        cause = "the first request changed nothing, so sending it again proves nothing"
        raise HermeticError(code, cause, "send a request that writes a row, or sends something")
    if (status := _status(answer := send())) >= 500:
        raise HermeticError(code, f"the second request got {status}", "answer it as the first")
    if more := _between(comparing.distinct(once), comparing.distinct(_state(tables))):
        fix = 'return early when the work is done, or pass ignore=["a_table"] for a log'
        raise HermeticError(code, f"the second request did more:\n{more}", fix)
    return answer


def assert_denied(send: Callable[[], T], *, ignore: Iterable[str] = ()) -> T:
    """The answer, which is returned, is a 401, 403 or 404, and the request changed nothing."""
    __tracebackhide__ = True
    tables = _tables(ignore)
    before = _state(tables)
    if (status := _status(answer := send())) not in _DENIALS:
        cause = f"the request got {status}, and not 401, 403 or 404"
        raise HermeticError("X_TEST_NOT_DENIED", cause, "check the caller's rights in the handler")
    if done := _between(before, _state(tables)):
        fix = 'check rights before the work, or pass ignore=["a_table"] for a log'
        raise HermeticError("X_TEST_NOT_DENIED", f"the request got {status}, but did:\n{done}", fix)
    return answer


def _tables(ignore: Iterable[str]) -> list[str]:
    return [ignore] if isinstance(ignore, str) else list(ignore)


def _status(answer: Any) -> int:
    __tracebackhide__ = True
    if not isinstance(status := getattr(answer, "status_code", None), int):
        cause = f"the function returned {type(answer).__name__}, and not a response"
        raise HermeticError("X_INVARIANT", cause, 'pass lambda: api.post("/orders", json=...)')
    return status


def _state(ignore: list[str]) -> list[Effect]:
    """All that the test has done so far."""
    active = sandbox.active()
    adapters = queues.of(active).adapters
    gathered = effects.gather(active, without=[*ignore, *(t for a in adapters for t in a.tables)])
    keys = effects.redis_keys(active, [key for adapter in adapters for key in adapter.redis_keys])
    jobs = (job for adapter in adapters for job in adapter.queued())
    return [
        *filter(effects.changes_something, gathered),
        *effects.redis_changes({}, keys),
        *(effects.enqueued(job.name, [job.args, job.kwargs], job.key, job) for job in jobs),
    ]


def _between(before: Sequence[Effect], after: Sequence[Effect]) -> str:
    """A line for each difference. A row that the test made and the request deleted is only gone."""
    shown = {(e.label, repr(e.fields)): e.shown for e in (*before, *after)}
    old, new = (Counter((e.label, repr(e.fields)) for e in side) for side in (before, after))
    lines = [shown[each] for each in new - old] or [f"undid {shown[each]}" for each in old - new]
    return "\n".join(lines[:_SHOWN])
