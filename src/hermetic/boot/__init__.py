"""The bootstrap by which a Python child process joins the run that started it.

It is reached two ways: by hermetic.pth in the environment that hermetic is installed in, and by
a sitecustomize on PYTHONPATH for any other interpreter. Both run before the child's own code, so
this imports next to nothing until the child loads a database driver.
"""

import os

from hermetic.database import drivers

_joined = False


def join() -> None:
    global _joined
    if _joined:
        return
    _joined = True
    drivers.install()
    if log := os.environ.get("HERMETIC_READS"):
        from hermetic.boot import reads

        reads.record(log)
