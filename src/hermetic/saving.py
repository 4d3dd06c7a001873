"""Write a file that a user keeps, so that a full disk or a kill leaves the old one whole."""

import errno
import os
from pathlib import Path


def replace(path: Path, content: bytes) -> None:
    """It keeps its mode, and a link still leads to it. Raises OSError, also if it is read-only."""
    import shutil
    import tempfile

    path = Path(os.path.realpath(path))
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
        (draft := Path(folder, "content")).write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
