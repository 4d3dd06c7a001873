"""What Django's connections need of a job's worker."""

import sys
from typing import Any

from hermetic.errors import HermeticError


def _connections() -> list[Any]:
    db, conf = sys.modules.get("django.db"), sys.modules.get("django.conf")
    if db and conf and conf.settings.configured:
        return list(db.connections.all(initialized_only=True))
    return []


def lend_to(workers: Any) -> None:
    workers.before_faults.append(_refuse_a_transaction)
    workers.after_death.append(_forget_callbacks)
    workers.before_exit.append(_close)


def _refuse_a_transaction() -> None:
    __tracebackhide__ = True
    if any(connection.in_atomic_block for connection in _connections()):
        cause = "faults need real commits, and this test runs inside a transaction of Django's"
        fix = "write it as a plain test function, outside TestCase and atomic()"
        raise HermeticError("X_INVARIANT", cause, fix)


def _forget_callbacks() -> None:
    """Those of a worker that was killed just as it committed would run at the next commit."""
    for connection in _connections():
        connection.run_on_commit = []


def _close() -> None:
    for connection in _connections():
        connection.close()
