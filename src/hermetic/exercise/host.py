"""A sandbox outside pytest, for the commands that load the app and call it."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from importlib import import_module

from hermetic import ledger, patching
from hermetic.config import Config
from hermetic.doubles import mail
from hermetic.network.kernel.launch import Supervisor
from hermetic.sandbox import Sandbox

_UNHEEDED = ("HERMETIC_ALLOW_NET", "HERMETIC_CASSETTE")
# Named and not imported, since the frameworks' layer is above this one.
_FRAMEWORKS = "hermetic.integrations.hosting"


@contextmanager
def open(config: Config, before_the_app: Callable[[], None] = lambda: None) -> Iterator[Sandbox]:
    """Sealed and frozen, on scratch databases and with mail caught, whatever the project's tests
    are allowed. The seal lasts until the process ends, so each process opens one."""
    for name in _UNHEEDED:
        os.environ.pop(name, None)
    os.chdir(config.root)
    databases = {name: replace(each, reset="test") for name, each in config.databases.items()}
    strict = replace(config, databases=databases, allow=(), clock="frozen")
    patching.lead()
    with ExitStack() as stack:
        supervisor = Supervisor(None if config.kernel_seal else "kernel_seal = false")
        stack.callback(supervisor.abandon)
        sandbox = stack.enter_context(closing(Sandbox(strict)))
        sandbox.open()
        sandbox.seal(supervisor)
        ledger.enter("This happened while the app was imported.")
        outbox = mail.of(sandbox.gate)
        outbox._catch(True)
        before_the_app()
        stack.enter_context(import_module(_FRAMEWORKS).furnish(sandbox, outbox))
        yield sandbox
