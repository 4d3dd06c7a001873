"""What exercise.py declares: who acts, and what the app needs that cannot be found out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hermetic.config import Config


@dataclass(frozen=True)
class Off:
    """Leaves an operation or job out."""

    reason: str


@dataclass(frozen=True, kw_only=True)
class Override:
    input: Callable[[dict[str, Any], Any], Mapping[str, Any]] | None = None
    """From what was drawn and bound, and the acting tenant's rows by table, the input to send."""
    actor: Mapping[str, Any] = field(default_factory=dict)
    """Columns to set on the actor's row, or as "table.column" on its membership."""
    headers: Mapping[str, str] | Callable[[Any], Mapping[str, str]] = field(default_factory=dict)
    cookies: Mapping[str, str] | Callable[[Any], Mapping[str, str]] = field(default_factory=dict)
    may_repeat: Mapping[str, str] = field(default_factory=dict)
    may_lose: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Exercise:
    tenants: str | None = None
    """The table with one row for each tenant."""
    actors: str | None = None
    sign_in: Callable[[Any], Any] | None = None
    """From an actor's row, the headers to send. It may write rows, and may be async."""
    overrides: Mapping[str, Override | Off] = field(default_factory=dict)
    """By name, such as "POST /invites" or "job:reindex". A name may have *."""
    public: Mapping[str, str] = field(default_factory=dict)
    """The operations that answer anyone, each with the reason. A name may have *."""
    setup: Callable[[Any], object] | Sequence[Callable[[Any], object]] = ()
    """Called once with `network`."""
    factories: Mapping[str, Any] = field(default_factory=dict)
    skip: Mapping[str, str] = field(default_factory=dict)
    """Tables to leave empty, each with the reason."""
    shared: Mapping[str, str] = field(default_factory=dict)
    """Tables whose rows any tenant may read, each with the reason."""
    seq_scans: Mapping[str, str] = field(default_factory=dict)
    """Tables that are meant to be read whole, each with the reason."""

    def override(self, name: str) -> Override | Off:
        raise NotImplementedError

    def is_public(self, name: str) -> bool:
        raise NotImplementedError


def load(config: Config) -> Exercise:
    """An empty one where the project has none."""
    raise NotImplementedError
