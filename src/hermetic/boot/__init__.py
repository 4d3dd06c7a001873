"""The bootstrap by which a Python child process joins the run that started it.

It is reached two ways: by hermetic.pth in the environment that hermetic is installed in, and by
a sitecustomize on PYTHONPATH for any other interpreter. Both run before the child's own code, so
this imports little until the child loads a database driver.
"""

import os
import sys

from hermetic import children
from hermetic.database import drivers
from hermetic.integrations import queues
from hermetic.network import portable
from hermetic.patching import when_imported

_HELPERS = ("from multiprocessing.resource_tracker ", "from multiprocessing.forkserver ")

_joined = False


def join() -> None:
    global _joined
    if _joined:
        return
    _joined = True
    children.carry()
    drivers.install()
    if path := os.environ.get(children.SANDBOX):
        _follow(path)
        portable.join(path)
        when_imported("django.db.utils", _point_django)
        when_imported("django.core.cache", _point_djangos_caches)
        when_imported("django.core.mail", _catch_djangos_mail)
        for name in queues.ADAPTERS:
            when_imported(name, _catch_enqueues)
    if log := os.environ.get("HERMETIC_READS"):
        from hermetic.boot import reads

        reads.record(log)


def _point_django(utils: object) -> None:
    from hermetic.integrations.django import aliases

    aliases.install(utils)


def _point_djangos_caches(cache: object) -> None:
    from hermetic.integrations.django import caches

    caches.install(cache)


def _has_its_own_sandbox() -> bool:
    """As a worker has, or a run within the run."""
    sandbox = sys.modules.get("hermetic.sandbox")
    return "hermetic.plugin" in sys.modules or bool(getattr(sandbox, "_open", None))


def _catch_djangos_mail(_: object) -> None:
    if not _has_its_own_sandbox():
        from hermetic.integrations.django import mail

        mail.install(mail.to_the_parent)


def _catch_enqueues(library: object) -> None:
    if not _has_its_own_sandbox():
        from hermetic.integrations.queues import guest

        guest.adapt(*queues.ADAPTERS[vars(library)["__name__"]])


def _follow(path: str) -> None:
    from hermetic.determinism import randomness, shared, wallclock

    try:
        state = shared.Shared(path)
    except OSError:
        return  # The run is over, or this process is on another machine.
    randomness.install(state)
    # These start once, in whichever test comes first, and must take no number from its children.
    if not any(word.startswith(_HELPERS) for word in sys.orig_argv):
        randomness.seed_as_child()
    try:  # noqa: SIM105 (contextlib is one more import in every child)
        wallclock.Follower(state)
    except ImportError:
        pass  # Another interpreter, which lacks time-machine.
