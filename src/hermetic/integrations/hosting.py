"""Do for the frameworks, outside pytest, what the plugin and pytest-django do within it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from hermetic import layout
from hermetic.config import PRIMARY
from hermetic.doubles.mail import Mail
from hermetic.errors import blaming
from hermetic.integrations import installation
from hermetic.integrations.django import mail as django_mail
from hermetic.integrations.django import setup as django_setup
from hermetic.integrations.django import storage as django_storage
from hermetic.patching import when_imported
from hermetic.sandbox import Sandbox


@contextmanager
def furnish(sandbox: Sandbox, mail: Mail) -> Iterator[None]:
    sys.path[:0] = layout.import_paths(sandbox.config.root)
    installation.install(sandbox)
    when_imported("importlib.metadata", _remember_versions)
    django_mail.install(mail._accept)
    if PRIMARY in sandbox.hosts:
        django_setup.tie(sandbox, lambda error: error)
    files = django_storage.Scratch(sandbox, Path(sandbox.gate.policy.folder, "files"))
    when_imported("django.core.files.storage.filesystem", files.install)
    if django_setup.settings_of(sandbox.config):
        fix = "mend it there, or set what it lacks under [tool.hermetic.env]"
        with blaming("X_CONFIG_INVALID", "Django cannot be set up:", fix):
            django_setup.start(files.divert_settings)
        _open_caches()
    yield


def _remember_versions(metadata: Any) -> None:
    """redis-py reads its own from disk for each client, and Django makes one for each command."""
    metadata.version = cache(metadata.version)


def _open_caches() -> None:
    """Or each request, in its own context, would make them anew and connect again."""
    from django.core.cache import caches

    for alias in caches:
        with suppress(Exception):  # It comes again for the request that uses this one.
            caches[alias]
