"""Tie each framework to a sandbox, once the app loads it."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from hermetic.determinism.watchers import Watcher
from hermetic.integrations import fastapi, orms, pools, queues, routes, seeding, sqlite, templates
from hermetic.integrations.django import caches as django_caches
from hermetic.integrations.django import connections as django_connections
from hermetic.integrations.django import state as django_state
from hermetic.integrations.django import workers as django_workers
from hermetic.integrations.sqlalchemy import listeners, sessions
from hermetic.patching import when_imported

if TYPE_CHECKING:
    from hermetic.sandbox import Sandbox

_WATCHERS: dict[str, Callable[[Any], Watcher]] = {
    "fastapi.applications": fastapi.Overrides,
    "django.dispatch.dispatcher": django_state.Signals,
    "django.core.cache.backends.locmem": django_state.LocalMemory,
    "django.core.cache.backends.filebased": django_state.Files,
    "django.contrib.contenttypes.models": django_state.ContentTypes,
    "django.contrib.sites.models": django_state.Sites,
    "django.utils.translation.trans_real": django_state.Activated,
    "django.utils.timezone": django_state.Activated,
    "hermetic.factories.counters": lambda counters: counters.Counters(),
    "sqlalchemy": listeners.Listeners,
    "sqlalchemy.orm.session": sessions.IdentityMaps,
}


def install(sandbox: "Sandbox") -> None:
    def watch(module: Any) -> None:
        with suppress(AttributeError):  # The project's own module of that name.
            sandbox.controls.leaks.watchers.append(_WATCHERS[module.__name__](module))

    for name in _WATCHERS:
        when_imported(name, watch)
    when_imported("django.core.cache", django_caches.install)
    when_imported("hermetic.factories.models", orms.lend_to)
    when_imported("hermetic.jobs.workers", django_workers.lend_to)
    when_imported("hermetic.api.frameworks", routes.lend_to)
    when_imported("hermetic.exercise.frameworks", seeding.lend_to)
    when_imported("hermetic.exercise.scale", orms.lend_to_scale)
    when_imported("hermetic.exercise.plans.wording", orms.lend_to_plans)
    when_imported("hermetic.browser.served", _lend_to_the_server)
    queues.install(sandbox)
    templates.install()
    if sandbox.hosts:
        sandbox.on_new_schema += [pools.expire, django_connections.expire]
        when_imported("django.db.backends.base.base", django_connections.install)
        when_imported("sqlalchemy.dialects.postgresql.asyncpg", _share_between_loops)
        if not sandbox.config.allow_sqlite:
            when_imported("sqlalchemy.dialects.sqlite.base", sqlite.refuse_sqlalchemy)
            if not any(database.migrate for database in sandbox.config.databases.values()):
                when_imported("sqlite3", sqlite.refuse_the_project)


def _lend_to_the_server(served: object) -> None:
    from hermetic.integrations.serving import lending

    lending.lend_to(served)


def _share_between_loops(dialect: object) -> None:
    from hermetic.integrations.sqlalchemy import loops  # It imports asyncio.

    loops.install(dialect)
