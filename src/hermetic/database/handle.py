"""The `db` fixture's object."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from hermetic.database import observer
from hermetic.database.changes import Change
from hermetic.database.rows import Row
from hermetic.database.session import Session
from hermetic.postgres.address import Address
from hermetic.scope import Scope


class Scopes(Protocol):
    """What a handle needs of the sandbox."""

    @property
    def current(self) -> Scope: ...

    def scope(self, label: str) -> AbstractContextManager[None]: ...


class Queries:
    """Statements on a connection of its own, each committed at once."""

    def __init__(self, address: Address, scopes: Scopes) -> None:
        self._address, self._scopes = address, scopes
        self._session = Session(address)
        self._stateful_since: Scope | None = None

    def sql(self, query: str, *params: object) -> list[Row]:
        """Run a statement, with %s for each parameter, and return its rows."""
        __tracebackhide__ = True
        observer.own_calls += query.lstrip()[:6].lower() != "select"
        try:
            return self._session.run(query, params)
        finally:
            if self._session.stateful and self._stateful_since is None:
                self._stateful_since = self._scopes.current

    def value(self, query: str, *params: object) -> Any:
        """The first column of the first row, or None if there is no row."""
        __tracebackhide__ = True
        rows = self.sql(query, *params)
        return rows[0][0] if rows else None

    def _leave(self, scope: Scope) -> None:
        if self._stateful_since is scope:
            self._stateful_since = None
            self._session.clear()

    def _close(self) -> None:
        self._stateful_since = None
        self._session.close()


class Database(Queries):
    """A database of this run, as the app's role sees it."""

    def __init__(
        self, app: Address, admin: Address, scopes: Scopes, changes: Callable[[], list[Change]]
    ) -> None:
        super().__init__(app, scopes)
        self._changes = changes
        self.url = app.url
        self.admin = Queries(admin, scopes)
        """The same as a superuser, to set up and inspect rows that row security hides."""

    def __repr__(self) -> str:
        return f"<Database {self._address.name} at {self._address.server}>"

    def changes(self) -> list[Change]:
        """Net committed row changes of the running test, or of the checkpoint or fixture."""
        __tracebackhide__ = True
        return self._changes()

    def checkpoint(self) -> AbstractContextManager[None]:
        """Undo, on leaving the block, whatever any connection did within it."""
        return self._scopes.scope(f"a db.checkpoint() in {self._scopes.current.label}")

    def _leave(self, scope: Scope) -> None:
        super()._leave(scope)
        self.admin._leave(scope)

    def _close(self) -> None:
        super()._close()
        self.admin._close()
