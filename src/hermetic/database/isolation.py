"""What a database does at the boundaries of scopes, whichever way it is put back."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from hermetic.database.changes import Change
from hermetic.database.snapshots import Snapshots
from hermetic.errors import HermeticError
from hermetic.postgres.host import Host
from hermetic.scope import Scope


class Isolation(ABC):
    """Whatever happened since the last call belongs to the scope given to the next one."""

    def __init__(self, host: Host, on_new_schema: Callable[[], None]) -> None:
        self.host = host
        self._on_new_schema = on_new_schema
        self._snapshots = Snapshots(host)

    @abstractmethod
    def settle(self, scope: Scope, *, lasting: bool = False) -> None:
        """Keep the scope's changes for now. `lasting` ones are about to be handed over."""

    @abstractmethod
    def undo(self, scope: Scope) -> list[HermeticError]:
        """Undo all of the scope's changes, and return what it did wrong. `wait` must follow."""

    def wait(self) -> list[HermeticError]:
        """Return once the last `undo` is complete."""
        return []

    @abstractmethod
    def end_sessions(self, scope: Scope) -> list[HermeticError]:
        """End the scope's open writes and locks ahead of time."""

    @abstractmethod
    def changes(self, scope: Scope, limit: int | None = None) -> list[Change]: ...

    def hand_over(self, scope: Scope, heir: Scope) -> None:
        self._snapshots.hand_over(scope, heir)

    def close(self) -> None:
        self._snapshots.close()

    def _conflict(self, scope: Scope, later: list[Scope], why: object) -> HermeticError:
        """Leave a scope's changes to the longest-lived of the scopes that build on them."""
        heir = max(later, key=lambda other: other.rank)
        self.hand_over(scope, heir)
        return HermeticError(
            "X_DB_SCOPE_CONFLICT",
            f"{scope.label} cannot be undone while {heir.label} lives on: {why}",
            f"give what it builds on {heir.width} scope too, or set it up first with autouse=True",
        )
