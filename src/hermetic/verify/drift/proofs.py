"""A database's reports: from the cache while nothing that they read has changed, or else new."""

import json
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from hermetic import cache, layout
from hermetic.config import Config, DatabaseConfig
from hermetic.determinism.wallclock import real_ns
from hermetic.errors import HermeticError, tail
from hermetic.postgres import binaries
from hermetic.postgres.recipe import Recipe
from hermetic.verify.drift.report import Report
from hermetic.verify.step import Context

# Django's history does not depend on its models. Alembic's env.py imports them.
_PARTS = {"django": ("models", "history"), "alembic": ("all",)}
_PROVERS = ("verify/drift/*.*", "integrations/*/drift.py", "integrations/django/migrate.py")


def of(context: Context, database: DatabaseConfig) -> list[Report]:
    assert database.migrate is not None
    recipe = Recipe(context.config, database, _tooling(context.config, database))
    home = cache.claim_project_folder(context.config.root) / "templates"
    stores = {
        part: cache.Store(home / f"_proof_{database.name}_{part}")
        for part in _PARTS[database.migrate.kind]
    }
    reports = {part: found for part in stores if (found := _cached(stores[part], recipe))}
    if missing := [part for part in stores if part not in reports]:
        (folder := context.folder / f"database-{database.name}").mkdir()
        started = real_ns()
        _prove(context, database, folder, missing)
        for part in missing:
            reports[part] = Report.of(json.loads((folder / f"{part}.json").read_bytes()))
            manifest = recipe.manifest((folder / f"{part}.reads").read_bytes(), started)
            _keep(stores[part], manifest | {"report": asdict(reports[part])})
    return [reports[part] for part in stores]


def _prove(context: Context, database: DatabaseConfig, folder: Path, parts: list[str]) -> None:
    """In a new process, since a seal lasts until its process exits."""
    script = [sys.executable, "-P", "-m", "hermetic.verify.drift.scratch"]
    done = context.run([*script, database.name, str(folder), str(context.doing), *parts])
    if (folder / "error").exists():
        raise HermeticError(**json.loads((folder / "error").read_bytes()))
    if done.status:
        cause = f"the step drift ended with status {done.status}:\n{tail(done.output, 10)}"
        raise HermeticError("X_VERIFY_STEP_CRASHED", cause, "hermetic doctor")


def _cached(store: cache.Store, recipe: Recipe) -> Report | None:
    for entry in store.entries():
        with closing(entry):
            if recipe.why_stale(entry.manifest) is None:
                entry.mark_used()
                return Report.of(entry.manifest["report"] | {"reused": True})
    return None


def _keep(store: cache.Store, manifest: dict[str, object]) -> None:
    with cache.exclusively(store.path):
        store.add(lambda _: manifest).close()


def _tooling(config: Config, database: DatabaseConfig) -> dict[str, str]:
    package = Path(__file__).parents[2]
    provers = [path.read_bytes() for name in _PROVERS for path in sorted(package.glob(name))]
    return {
        "the Postgres version": binaries.for_server(database.postgres, database.packages).identity,
        "hermetic": cache.digest(provers),
        "the sandbox": cache.digest(
            config.clock, config.now, config.seed, config.allow, config.refuse
        ),
        "the layout": cache.digest(
            layout.import_paths(config.root), layout.django_environment(config)
        ),
    }
