"""A script: install conda-forge packages into a prefix. Progress to stderr, errors to stdout."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)


if __name__ == "__main__":
    status = 1
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
        status = 0
    except (Exception, KeyboardInterrupt) as error:
        print(error, flush=True)
    os._exit(status)  # Rattler's threads can crash an interpreter that is shutting down.
