"""A script: run a framework's script against an empty database, on a sealed network.

The server is always a private one, since a way down may drop roles, or whatever else a server shares.
Its arguments are a database's name, a folder for results, one for progress, and the parts to run.
"""

import json
import os
import sys
import sysconfig
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from hermetic import config, layout, ledger
from hermetic.errors import HermeticError
from hermetic.network.kernel.launch import Supervisor
from hermetic.postgres import environment, migrate
from hermetic.sandbox import Sandbox

_SCRIPTS = {"django": "django", "alembic": "sqlalchemy"}


def main(name: str, folder: Path, doing: Path, parts: list[str]) -> None:
    project = config.load(Path.cwd())
    assert project is not None
    database = project.databases[name]
    assert database.migrate is not None
    kind = database.migrate.kind
    # No project can use this name, so its template is left alone. Cloning installs no journal.
    empty = replace(database, name=f"_drift_{name}", migrate=None, role="owner", isolation="clone")
    clock = "real" if project.clock == "real" else "frozen"  # As for a template's migrations.
    external = environment.external_url()
    for variable in (environment.EXTERNAL, "PYTEST_XDIST_WORKER"):  # A worker would recall it.
        os.environ.pop(variable, None)
    supervisor = Supervisor(None if project.kernel_seal else "kernel_seal = false")
    sandbox = Sandbox(replace(project, databases={empty.name: empty}, env={}, clock=clock))
    with closing(sandbox):
        sandbox.open()
        sandbox.seal(supervisor)
        host = sandbox.hosts[empty.name]
        assert host.admin.private
        changes = environment.overrides(project, {name: host.admin}, host.admin, token=True)
        if external:  # Settings may take their address from it.
            changes.setdefault(environment.EXTERNAL, host.admin.url)
        variables = environment.applied({**layout.django_environment(project), **changes})
        variables["PATH"] = os.pathsep.join(
            [sysconfig.get_path("scripts"), *os.get_exec_path(variables)]
        )
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
        for part in parts:
            (reads := folder / f"{part}.reads").touch()
            order = {
                "database": name,
                "part": part,
                "source": database.migrate.source,
                "maintenance": host.cluster.connection.address.name,
                "report": str(folder / f"{part}.json"),
                "doing": str(doing / "drift"),
                "folders": layout.import_paths(project.root),
            }
            script = f"hermetic.integrations.{_SCRIPTS[kind]}.drift"
            command = [sys.executable, "-P", "-m", script, json.dumps(order)]
            try:
                migrate.execute(
                    command, project.root, variables | {"HERMETIC_READS": str(reads)}, kind
                )
            finally:
                if refused := ledger.take():  # The cause of whatever else went wrong.
                    raise refused[0]


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
    except HermeticError as error:
        Path(sys.argv[2], "error").write_text(json.dumps(error.finding()))
