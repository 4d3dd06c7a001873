"""Keep two of Django's test helpers true where no transaction wraps the test."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from hermetic.hooks import around
from hermetic.integrations.django.testcases import Mode


def install(testcases: Any) -> None:
    @around(testcases.TestCase, "captureOnCommitCallbacks")
    def _(capture: Any, cls: Any, *, using: str = "default", execute: bool = False) -> Any:
        connection = testcases.connections[using]
        if connection.in_atomic_block:
            return capture(cls, using=using, execute=execute)
        return _capturing(connection, execute=execute)

    _count_as_within_a_transaction(testcases.transaction)


@contextmanager
def _capturing(connection: Any, *, execute: bool) -> Iterator[list[Callable[[], object]]]:
    """Hold back each callback at the commit that would run it."""
    callbacks: list[Callable[[], object]] = []
    robust: list[bool] = []
    register = connection.on_commit

    def on_commit(func: Callable[[], object], robust: bool = False) -> None:
        if connection.in_atomic_block or not callable(func):
            register(func, robust)
        else:
            hold(func, robust)

    def hold(callback: Callable[[], object], is_robust: bool) -> None:
        callbacks.append(callback)
        robust.append(is_robust)

    def committed() -> None:
        waiting, connection.run_on_commit = connection.run_on_commit, []
        for _, callback, is_robust in waiting:
            hold(callback, is_robust)

    own = {"on_commit": on_commit, "run_and_clear_commit_hooks": committed}
    outer = {name: vars(connection)[name] for name in own if name in vars(connection)}
    vars(connection).update(own)
    try:
        yield callbacks
        for number, callback in enumerate(callbacks if execute else ()):  # They may add more.
            with suppress(*([Exception] if robust[number] else [])):
                callback()
    finally:
        for name in own:
            del vars(connection)[name]
        vars(connection).update(outer)


def _count_as_within_a_transaction(transaction: Any) -> None:
    """There, atomic(savepoint=False) is no query, and save() and delete() use it. Here it is two."""

    def connection_if_uncounted(atomic: Any, depth: int) -> Any:
        if atomic.savepoint or not Mode.unwrapped:
            return None
        connection = transaction.get_connection(atomic.using)
        return (
            connection
            if connection.queries_logged and len(connection.atomic_blocks) == depth
            else None
        )

    def forget(log: Any, start: int, words: tuple[str, ...]) -> None:
        found = (at for at in range(start, len(log)) if log[at]["sql"] in words)
        if (at := next(found, None)) is not None:
            del log[at]

    def hook(name: str, depth: int, *words: str) -> None:
        @around(transaction.Atomic, name)
        def _(call: Any, self: Any, *args: Any) -> Any:
            __tracebackhide__ = True
            if (connection := connection_if_uncounted(self, depth)) is None:
                return call(self, *args)
            start = len(connection.queries_log)
            try:
                return call(self, *args)
            finally:
                forget(connection.queries_log, start, words)

    hook("__enter__", 0, "BEGIN")
    hook("__exit__", 1, "COMMIT", "ROLLBACK")
