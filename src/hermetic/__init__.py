"""A real, committing Postgres for every test. Public names load on first use.

PYTEST_DONT_REWRITE: workers import this package before pytest starts, which pytest would warn of.
"""

TYPE_CHECKING = False  # Child processes import this package at start-up; `typing` is slow to load.
if TYPE_CHECKING:
    from hermetic.assertions import assert_deterministic
    from hermetic.database.changes import Change
    from hermetic.database.handle import Database
    from hermetic.database.rows import Row
    from hermetic.determinism.clock import Clock
    from hermetic.determinism.registries import watch_registry
    from hermetic.doubles.mail import Mail
    from hermetic.errors import HermeticError
    from hermetic.network.handle import Network
    from hermetic.network.messages import Request, Response

__all__ = [
    "Change",
    "Clock",
    "Database",
    "HermeticError",
    "Mail",
    "Network",
    "Request",
    "Response",
    "Row",
    "assert_deterministic",
    "watch_registry",
]

_HOMES = {
    "Change": "hermetic.database.changes",
    "Clock": "hermetic.determinism.clock",
    "Database": "hermetic.database.handle",
    "HermeticError": "hermetic.errors",
    "Mail": "hermetic.doubles.mail",
    "Network": "hermetic.network.handle",
    "Request": "hermetic.network.messages",
    "Response": "hermetic.network.messages",
    "Row": "hermetic.database.rows",
    "assert_deterministic": "hermetic.assertions",
    "watch_registry": "hermetic.determinism.registries",
}


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'hermetic' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
