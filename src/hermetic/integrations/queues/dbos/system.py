"""Where DBOS's system tables live, and which of its statements are boundaries."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import sqlalchemy
from dbos import _datasource, _datasource_postgres, _dbos, _sys_db, _sys_db_postgres

from hermetic.config import PRIMARY
from hermetic.errors import HermeticError
from hermetic.hooks import around
from hermetic.integrations.queues.dbos.background import launched
from hermetic.jobs import workers
from hermetic.postgres import guard
from hermetic.scope import Scope

if TYPE_CHECKING:
    from hermetic.integrations.queues.dbos import Adapter

_BOUNDARIES = {
    "update_workflow_outcome": "acknowledgement",
    "init_workflow": "enqueue",
    "init_child_workflow": "enqueue",
    "record_operation_result": "step write",
    "record_get_result": "step write",
    "record_step_retry": "step write",
    "recv_consume": "step write",
    "send_bulk": "step write",
    "set_event_from_workflow": "step write",
    "write_stream_from_workflow": "step write",
}
_GIVE_WORK = (
    "init_",
    "enqueue_",
    "reenqueue_",
    "resume_",
    "fork_",
    "create_schedule",
    "upsert_schedule",
)
# These wait, call the app, or are made of the others.
_LEFT = ("_", "await_", "call_", "run_", "record_sleep", "background_job_lock", "destroy", "stop_")


def _is_ours(url: Any) -> bool:
    name = sqlalchemy.make_url(url).database
    return any(ours.name == name for ours in guard.addresses().values())


def on_the_test_database(note_schema: Callable[[str | None], None]) -> None:
    database: Any = _sys_db.SystemDatabase
    create = database.create

    def on_ours(system_database_url: str, **keywords: Any) -> Any:
        primary = guard.addresses().get(PRIMARY)
        if primary and not keywords.get("engine") and not _is_ours(system_database_url):
            system_database_url = primary.url
        made = create(system_database_url=system_database_url, **keywords)
        note_schema(made.schema)
        return made

    database.create = staticmethod(on_ours)

    @around(_sys_db_postgres.PostgresSystemDatabase, "run_migrations")
    def _(migrate: Any, db: Any, *args: Any, **keywords: Any) -> None:
        # With an engine of its own, it would first visit the server's "postgres" database.
        created = db.created_engine
        db.created_engine = created and not _is_ours(db.engine.url)
        try:
            migrate(db, *args, **keywords)
        finally:
            db.created_engine = created


class System:
    def __init__(self, adapter: "Adapter") -> None:
        self._adapter, self._sandbox = adapter, adapter.queues.sandbox
        self._made: set[object] = set()
        self._hook_tables()
        methods = dict(vars(_sys_db.SystemDatabase))
        for name in {*_BOUNDARIES, *methods} - {"recv", "get_event"}:
            method = methods.get(name) or getattr(_sys_db.SystemDatabase, name)
            plain = inspect.isfunction(method) and not inspect.iscoroutinefunction(method)
            if plain and not name.startswith(_LEFT):
                self._hook_statement(_sys_db.SystemDatabase, name)
        for name in ("_check_execution", "_delete_checkpoints_if_owner"):
            self._hook_statement(_datasource.SQLAlchemyDatasource, name)

            @around(_datasource.AsyncSQLAlchemyDatasource, name)
            async def _(send: Any, *args: Any) -> Any:
                with self._sending(None):
                    return await send(*args)

        workers.before_faults.append(self._check_undoable)

    def _sending(self, kind: str | None) -> AbstractContextManager[None]:
        __tracebackhide__ = True
        if workers.is_dead():
            raise workers.Killed
        self._adapter.background.fence()
        return workers.boundary(kind) if kind else workers.aside()

    def _hook_statement(self, owner: Any, name: str) -> None:
        kind, gives_work = _BOUNDARIES.get(name), name.startswith(_GIVE_WORK)

        @around(owner, name)
        def _(send: Any, /, *args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            with self._sending(kind):
                answer = send(*args, **keywords)
                if kind == "enqueue":
                    self._adapter.arrived(args[1]["workflow_uuid"])
            if gives_work:
                self._adapter.background.start()
            return answer

    def _check_undoable(self) -> None:
        __tracebackhide__ = True
        if (dbos := launched()) and not _is_ours(dbos._sys_db.engine.url):
            raise HermeticError(
                "X_INVARIANT",
                "DBOS keeps its workflows outside the test database, so no run can be undone",
                "add [tool.hermetic.database], and make any system_database_engine from DATABASE_URL",
            )

    @contextmanager
    def _lasting(self, store: Any) -> Iterator[None]:
        """Tables that a test is the first to need stay for the run, as a session fixture's do."""
        sandbox, key = self._sandbox, (type(store), str(store.engine.url), store.schema)
        self._adapter.keeps_tables_in(store.schema)
        if key in self._made or sandbox.current is sandbox.run:
            yield
        else:
            sandbox.enter(scope := Scope("DBOS's migrations", "session", key="DBOS's migrations"))
            try:
                yield
            finally:
                sandbox.pause(scope)
        self._made.add(key)

    def _hook_tables(self) -> None:
        on_the_test_database(self._adapter.keeps_tables_in)

        @around(_sys_db_postgres.PostgresSystemDatabase, "run_migrations")
        def _(migrate: Any, db: Any, *args: Any, **keywords: Any) -> None:
            with self._lasting(db), workers.aside():
                migrate(db, *args, **keywords)

        @around(_datasource_postgres.PostgresSyncDatasource, "run_migrations")
        def _(migrate: Any, source: Any) -> None:
            with self._lasting(source), workers.aside():
                migrate(source)

        @around(_datasource_postgres.PostgresAsyncDatasource, "run_migrations")
        async def _(migrate: Any, source: Any) -> None:
            with self._lasting(source), workers.aside():
                await migrate(source)

        @around(_dbos.DBOS, "_launch")
        def _(launch: Any, dbos: Any) -> None:
            if launched():  # By an earlier test, whose rows are gone.
                dbos._sys_db.create_application_version(_dbos.GlobalParams.app_version)
            launch(dbos)

        @around(_dbos.DBOS, "_destroy")
        def _(destroy: Any, dbos: Any, **keywords: Any) -> None:
            self._adapter.background.stop()
            self._adapter.abandon({})
            destroy(dbos, **keywords)

        @around(_dbos, "startup_recovery_thread")
        def _(recover: Any, *args: Any) -> None:
            if not self._adapter.queues.driven:  # Else `claim` finds them, with no race.
                recover(*args)
