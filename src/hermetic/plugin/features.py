"""Register the plugins that rest on an open sandbox."""

from collections.abc import Callable
from pathlib import Path

import pytest

from hermetic.config import PRIMARY
from hermetic.errors import HermeticError
from hermetic.integrations import installation
from hermetic.network.kernel.launch import Supervisor
from hermetic.plugin import (
    accessibility,
    api,
    browser,
    components,
    database,
    determinism,
    django,
    doubles,
    evals,
    fixtures,
    jobs,
    live,
    llm,
    logs,
    network,
    order,
    refusals,
    rendering,
    rows,
    running,
    scopes,
    served,
)
from hermetic.sandbox import Sandbox

_FEATURES = (
    fixtures,
    rows,
    jobs,
    api,
    llm,
    evals,
    doubles,
    live,
    rendering,
    served,
    browser,
    accessibility,
    components,
    refusals,
)


def register(
    config: pytest.Config,
    sandbox: Sandbox,
    supervisor: Supervisor,
    report: Path | None,
    stop: Callable[[HermeticError], BaseException],
) -> None:
    project = sandbox.config
    config.add_cleanup(logs.show())
    installation.install(sandbox)
    config.stash[fixtures.SANDBOX] = sandbox
    config.stash[fixtures.SEAL] = network.Seal(sandbox, supervisor)
    add = config.pluginmanager.register
    add(boundaries := scopes.Boundaries(sandbox), "hermetic-scopes")
    add(determinism.Determinism(sandbox), "hermetic-determinism")
    add(order.Order(project), "hermetic-order")
    for module in _FEATURES:
        add(module, f"hermetic-{module.__name__.rpartition('.')[2]}")
    add(database.DatabaseReports(sandbox, boundaries), "hermetic-database")
    running.register(config, project, report)
    add(config.stash[fixtures.SEAL], "hermetic-network")
    if PRIMARY in sandbox.hosts:
        add(framework := django.Django(sandbox, stop), "hermetic-django")
        framework.set_up(config)
