"""Have Django's test databases be our clones, and its flush and pytest-django's rollback be our reset."""

from typing import Any

from hermetic.hooks import around
from hermetic.integrations.django import aliases, connections

_LOADED = "_hermetic_fixtures_loaded"


class Mode:
    """What the running test is to get."""

    migrated = True
    """Whether the clones have their tables already."""
    reset = False
    """Whether we put its rows back. If not, Django must."""
    commits = False
    """Whether it does without the transaction that pytest-django would wrap it in."""
    unwrapped = False
    """Whether that has just happened, so that it must count queries as it would have."""


def creation(module: Any) -> None:
    kind = module.BaseDatabaseCreation

    @around(kind, "create_test_db")
    def _(create: Any, self: Any, *args: Any, **keywords: Any) -> Any:
        settings = self.connection.settings_dict
        if not aliases.is_ours(settings):
            return create(self, *args, **keywords)
        if not Mode.migrated:
            from django.core.management import call_command

            quietly = {"database": self.connection.alias, "verbosity": 0}
            call_command("migrate", interactive=False, run_syncdb=True, **quietly)
            call_command("createcachetable", **quietly)
        return settings["NAME"]

    @around(kind, "destroy_test_db")
    def _(destroy: Any, self: Any, *args: Any, **keywords: Any) -> None:
        if aliases.is_ours(self.connection.settings_dict):
            self.connection.close()
        else:
            destroy(self, *args, **keywords)


def install(module: Any) -> None:
    def ours(case: Any) -> bool:
        used = (module.connections[alias].settings_dict for alias in case._databases_names())
        return Mode.reset and all(map(aliases.is_ours, used))

    def unwrapped(case: Any) -> bool:
        return Mode.commits and case.__module__ == "pytest_django.fixtures" and ours(case)

    def tidy() -> None:
        for connection in module.connections.all(initialized_only=True):
            if connection.vendor == "postgresql":
                connections.tidy(connection)

    @around(module.TransactionTestCase, "_fixture_setup")
    def _(set_up: Any, cls: Any) -> None:
        """Sequences and seeded rows are in place. Fixtures loaded with the class stay for it."""
        if not ours(cls):
            set_up(cls)
        elif cls.fixtures and not vars(cls).get(_LOADED):
            for alias in cls._databases_names(include_mirrors=False):
                module.call_command("loaddata", *cls.fixtures, verbosity=0, database=alias)
            setattr(cls, _LOADED, True)
            cls.addClassCleanup(delattr, cls, _LOADED)

    @around(module.TransactionTestCase, "_fixture_teardown")
    def _(flush: Any, self: Any) -> None:
        tidy() if ours(self) else flush(self)

    @around(module.TransactionTestCase, "_should_reload_connections")
    def _(decide: Any, self: Any) -> bool:
        return not ours(self) and bool(decide(self))

    @around(module.TestCase, "_fixture_setup")
    def _(begin: Any, cls: Any) -> None:
        Mode.unwrapped = unwrapped(cls)
        if not Mode.unwrapped:
            begin(cls)

    @around(module.TestCase, "_fixture_teardown")
    def _(roll_back: Any, self: Any) -> None:
        tidy() if Mode.unwrapped else roll_back(self)
        Mode.unwrapped = False
