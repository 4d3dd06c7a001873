"""A script: install conda-forge packages into a prefix. Progress to stderr, errors to stdout."""

import asyncio
import os
import sys
import threading
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        [os.environ.get("HERMETIC_CONDA_CHANNEL") or "conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)


def end_with_the_run() -> None:
    """A killed run lets go of its lock, and the next one installs into the same prefix."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=end_with_the_run, daemon=True).start()
    status = 1
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
        status = 0
    except (Exception, KeyboardInterrupt) as error:
        print(error, flush=True)
    os._exit(status)  # Rattler's threads can crash an interpreter that is shutting down.
