"""What the app has, read once for all the steps that ask.

As a script it loads the app in a sandbox, and writes that to the file that it is given.
"""

import json
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

from hermetic import config as configuration
from hermetic import layout, system
from hermetic.config import Config
from hermetic.errors import HermeticError, tail
from hermetic.verify.step import Context, Facts

FACT = "_inventory"
# Named and not imported, since the frameworks' layer is above this one.
_PERMISSIONS = "hermetic.integrations.django.permissions"


def of(context: Context) -> Facts:
    """A step hands it on to the later ones as its fact FACT."""
    for facts in context.earlier.values():
        if FACT in facts:
            return dict(facts[FACT])
    context.at("loading the app")
    return take(context.config)


def take(config: Config) -> Facts:
    """Has `document`, which is None unless the app makes one, `operations`, `public`, `jobs`,
    `limits` and `permissions`."""
    from hermetic.parallel import launch

    with tempfile.NamedTemporaryFile() as result, tempfile.TemporaryFile() as output:
        status = subprocess.call(
            [sys.executable, "-P", "-m", "hermetic.verify.inventory", result.name],
            cwd=config.root,
            env=launch.variables(config),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        output.seek(0)
        if not (written := result.read()):
            said = tail(output.read().decode(errors="replace"), 10)
            cause = f"the process exited with {status} while it loaded the app\n{said}".strip()
            raise HermeticError("X_EXERCISE_WORKER_DIED", cause, "import the app to see why")
    found: Facts = json.loads(written)
    if "error" in found:
        raise HermeticError(**found["error"])
    return found


def _read(config: Config) -> Facts:
    from hermetic.exercise import host

    with host.open(config) as sandbox:
        from hermetic.api import app, declaration
        from hermetic.jobs import queues

        served = app.of(sandbox) if config.app else None
        names = sorted(each.name for each in served.operations) if served else []
        if config.jobs:
            queues.of(sandbox).begin()
        adapters, declared = queues.of(sandbox).adapters, declaration.load(config)
        is_django = layout.django_environment(config) or "django.contrib.auth.models" in sys.modules
        return {
            "document": served.document if served and served.generated else None,
            "operations": names,
            "public": [name for name in names if declared.is_public(name)],
            "jobs": sorted(name for adapter in adapters for name in adapter.tasks()),
            "limits": [error.finding() for adapter in adapters for error in adapter.limits()],
            "permissions": import_module(_PERMISSIONS).declared() if is_django else None,
        }


def _main(file: Path) -> None:
    config = configuration.load(Path.cwd())
    assert config
    found: dict[str, Any]
    try:
        found = _read(config)
    except HermeticError as error:
        found = {"error": error.finding()}
    file.write_text(json.dumps(found, default=str))
    system.exit_at_once()


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
