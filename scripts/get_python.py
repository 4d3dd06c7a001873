"""Download conda-forge's Python into a folder, once: `python get_python.py VERSION FOLDER`."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from hermetic.postgres import conda

version, home = sys.argv[1], Path(sys.argv[2])
complete = home / "complete"
if not complete.exists():
    print(f"== downloading Python {version}", flush=True)
    shutil.rmtree(home, ignore_errors=True)
    asyncio.run(conda.install(home, [f"python {version}.*"]))
    complete.touch()
    os._exit(0)  # As in conda.py.
