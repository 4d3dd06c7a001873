"""A failed test's database, saved by --keep-db for `hermetic db shell`."""

import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

from hermetic import cache
from hermetic.config import Config
from hermetic.postgres import dumps
from hermetic.postgres.cluster import Traits
from hermetic.postgres.host import Host


def _folder(config: Config) -> Path:
    return cache.project_folder(config.root) / "kept"


def discard(config: Config) -> None:
    shutil.rmtree(_folder(config), ignore_errors=True)


def save(hosts: list[Host], test: str) -> None:
    """Unless another worker's failure came first."""
    config = hosts[0].config
    folder = cache.claim_project_folder(config.root) / "kept"
    with cache.coded_errors(folder):
        try:
            folder.mkdir()
        except FileExistsError:
            return
        for host in hosts:
            with (folder / f"{host.database.name}.sql").open("wb") as file:
                dumps.dump(host, file)
                size = os.fstat(file.fileno()).st_size
            traits = asdict(host.cluster.traits(host.admin.name))
            note = {"format": cache.FORMAT, "test": test, "traits": traits, "size": size}
            (folder / f"{host.database.name}.json").write_text(json.dumps(note))


def restore(host: Host) -> str | None:
    """Replace the clone with the kept database, and return the test that it is from."""
    stem = _folder(host.config) / host.database.name
    try:
        note = json.loads(stem.with_suffix(".json").read_bytes())
        # psql would take the start of a dump for the whole.
        if (note["format"], note["size"]) != (
            cache.FORMAT,
            stem.with_suffix(".sql").stat().st_size,
        ):
            return None
    except (OSError, ValueError, LookupError, TypeError):
        return None
    host.cluster.drop(host.admin.name)
    with stem.with_suffix(".sql").open("rb") as file:
        dumps.load(host, host.admin.name, Traits(**note["traits"]), file)
    return str(note["test"])
