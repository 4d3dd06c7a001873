"""DBOS in a child process: on the test database, and with its workflows left for the test."""

from typing import TYPE_CHECKING, Any

from dbos import _dbos

from hermetic.hooks import around
from hermetic.integrations.queues.dbos import execution, seams, system
from hermetic.integrations.queues.dbos.background import Background, launched

if TYPE_CHECKING:
    from hermetic.integrations.queues.guest import Guest


def is_working() -> bool:
    return bool((dbos := launched()) and dbos._active_workflows_set.activeList())


def install(queues: "Guest") -> None:
    seams.check()
    execution.leave_pending(queues)
    system.on_the_test_database(lambda _: None)
    # They hold a lock and take jobs, so a server has them only from a request to the reset.
    queues.threads = threads = Background(queues)

    @around(_dbos.DBOS, "_launch")
    def _(launch: Any, dbos: Any) -> None:
        launch(dbos)
        if not queues.holds:
            threads.start()

    @around(_dbos.DBOS, "_destroy")
    def _(destroy: Any, dbos: Any, **keywords: Any) -> None:
        threads.stop()
        destroy(dbos, **keywords)

    @around(_dbos, "startup_recovery_thread")
    def _(recover: Any, *args: Any) -> None:
        if not queues.driven:
            recover(*args)
