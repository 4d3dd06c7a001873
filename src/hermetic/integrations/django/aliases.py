"""Point each of Django's DATABASES at a clone, in the test process and in its children."""

import re
from collections.abc import Callable
from typing import Any

from hermetic import callsite, ledger
from hermetic.config import PRIMARY
from hermetic.errors import HermeticError
from hermetic.hooks import around
from hermetic.postgres import guard
from hermetic.postgres.environment import NOWHERE

_OF_ANOTHER_SERVER = re.compile(
    r"service|passfile|host(addr)?|port|dbname|user|password|ssl.*|channel_binding"
)
_IN_MEMORY = re.compile(r":memory:|mode=memory")

add: Callable[[str], None] = lambda name: None  # noqa: E731
"""Starts the database of an alias that the configuration does not name. A child cannot."""
refuse: Callable[[HermeticError], BaseException] = lambda error: error  # noqa: E731
allow_sqlite = False

_installed: set[type] = set()


def database_name(alias: str) -> str:
    name = re.sub(r"[^a-z0-9_]", "_", alias.lower())[:24]
    plain = name[:1].isalpha() and name not in (PRIMARY, "redis")
    return PRIMARY if alias == "default" else name if plain else f"alias_{name}"


def is_ours(settings: dict[str, Any]) -> bool:
    """False also for one that the suite has since pointed at a database of its own."""
    place = settings["NAME"], str(settings["PORT"])
    return any(place == (ours.name, str(ours.port)) for ours in guard.addresses().values())


def install(utils: Any) -> None:
    if utils.ConnectionHandler in _installed:
        return
    _installed.add(utils.ConnectionHandler)

    @around(utils.ConnectionHandler, "configure_settings")
    def _(configure: Any, self: Any, given: Any) -> Any:
        __tracebackhide__ = True
        databases = configure(self, given)
        if given is None and guard.addresses():
            try:
                _point(databases)
            except HermeticError as error:
                raise refuse(error) from None
        return databases


def _point(databases: dict[str, dict[str, Any]]) -> None:
    __tracebackhide__ = True
    engine = databases["default"]["ENGINE"]
    if "sqlite" in engine or "mysql" in engine or "oracle" in engine:
        if allow_sqlite:
            return
        raise HermeticError(
            "X_DB_NOT_POSTGRES",
            f'Django\'s "default" database uses {engine}, so the tests would never reach Postgres',
            "under [tool.hermetic.env], set the variables by which your settings choose Postgres, "
            'such as DB_ENGINE = "django.db.backends.postgresql"',
        )
    names: dict[str, str] = {}
    places: dict[str, str] = {}
    for alias in sorted(databases, key=lambda alias: alias != "default"):
        settings = databases[alias]
        if _is_postgres(settings) and not settings["TEST"]["MIRROR"]:
            place = repr(
                [settings["HOST"], settings["PORT"], settings["TEST"]["NAME"] or settings["NAME"]]
            )
            names[alias] = places.setdefault(place, database_name(alias))
    for alias, settings in databases.items():
        name = names.get(settings["TEST"]["MIRROR"] or alias)
        if name is None:
            continue
        if name not in guard.addresses():
            add(name)
        ours = guard.addresses().get(name, NOWHERE)
        options = settings["OPTIONS"].items()
        kept = {key: to for key, to in options if not _OF_ANOTHER_SERVER.fullmatch(key)}
        settings.update(
            HOST=ours.host, PORT=str(ours.port), NAME=ours.name, OPTIONS=kept | dict(ours.tls)
        )
        settings.update(USER=ours.user, PASSWORD=ours.password)


def refuse_other_engines(base: Any, databases: dict[str, dict[str, Any]]) -> None:
    """For where nothing creates their test databases, so that a flush would empty the real ones."""
    real = {
        (settings["ENGINE"], settings["NAME"])
        for settings in databases.values()
        if not _is_postgres(settings) and not _IN_MEMORY.search(str(settings["NAME"]))
    }

    @around(base.BaseDatabaseWrapper, "connect")
    def _(connect: Any, self: Any) -> None:
        __tracebackhide__ = True
        if (self.settings_dict["ENGINE"], self.settings_dict["NAME"]) in real:
            raise ledger.record(
                HermeticError(
                    "X_DB_FOREIGN",
                    f'Django\'s "{self.alias}" is not on Postgres, so it is still your real database',
                    "install pytest-django, which creates a test database for it",
                    at=callsite.calling_line(),
                )
            )
        connect(self)


def _is_postgres(settings: dict[str, Any]) -> bool:
    """A project's own backend has any name, so this goes by the ones that are not."""
    return not re.search(
        r"sqlite|spatialite|mysql|oracle|dummy|mongo|clickhouse|mssql", settings["ENGINE"]
    )
