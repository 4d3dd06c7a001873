"""hermetic clean"""

import argparse
import shutil
from pathlib import Path

from hermetic import cache, config
from hermetic.cli.result import Result

# HERMETIC_CACHE_DIR may name a folder that also holds the user's own `projects` or `postgres`.
_DIGEST = "[0-9a-f]" * len(cache.digest())


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--all", action="store_true", help="also other projects' templates, and installed binaries"
    )


def run(options: argparse.Namespace) -> Result:
    """Whatever a live run is using stays."""
    from hermetic.postgres import environment, scratch

    project = config.load(Path.cwd())
    folders = [cache.project_folder(project.root)] if project else []
    if options.all:
        folders = list(cache.home().glob(f"projects/{_DIGEST}"))
    removed = {"servers": scratch.sweep(), "templates": 0, "databases": 0}
    with cache.coded_errors(cache.home()):
        removed["templates"] = sum(map(cache.remove_project_folder, folders))
        cache.sweep_deleted_projects()
        if (cache.home() / "initdb").exists():
            cache.Store(cache.home() / "initdb").clear()
        if options.all and not scratch.any_running():
            removed["binaries"] = _clean_binaries(cache.binaries_home())
    if url := environment.external_url():
        templates, removed["databases"] = _clean_external(url, project, everything=options.all)
        removed["templates"] += templates
    summary = ", ".join(f"{name}: {count}" for name, count in removed.items())
    return Result(data={"removed": removed}, lines=[f"Removed {summary}"])


def _clean_binaries(home: Path) -> int:
    if not home.exists():
        return 0
    with cache.exclusively(home, wait=False) as held:
        if not held:
            return 0
        markers = (*home.glob("[0-9][0-9]*/conda-meta"), *home.glob("valkey/conda-meta"))
        prefixes = [marker.parent for marker in markers]
        for folder in (*prefixes, home / "downloads/index", home / "downloads/packages"):
            shutil.rmtree(folder, ignore_errors=True)
    return len(prefixes)


def _clean_external(
    url: str, project: config.Config | None, *, everything: bool
) -> tuple[int, int]:
    from hermetic.postgres import external

    with external.connected(url) as cluster:
        keys = (
            {external.project_key(project, d) for d in project.databases.values()}
            if project
            else set()
        )
        if everything:
            keys = {manifest["project"] for _, manifest in external.templates(cluster)}
        return sum(external.evict(cluster, key, keep=0) for key in keys), external.sweep(cluster)
