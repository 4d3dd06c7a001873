"""What earlier runs of a project measured. It only guides order and width, so it may be lost."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hermetic import cache
from hermetic.errors import HermeticError

FORMAT = 1
_NAME = "timings.json"
_LARGEST = 2**60


@dataclass(frozen=True)
class Timings:
    root: Path
    kinds: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    startup: float | None = None
    """Seconds for a worker to start and collect."""
    worker_size: int | None = None
    """Bytes at its largest, with its Postgres and other children."""

    def files(self, kind: str | None) -> dict[str, float]:
        """Seconds by path from the root, for one type of test or, given None, for all."""
        found: dict[str, float] = {}
        for name, files in self.kinds.items():
            if kind in (None, name):
                found |= {file: found.get(file, 0.0) + took for file, took in files.items()}
        return found

    def seconds(self, kind: str | None, paths: Iterable[str | Path] | None = None) -> float | None:
        """For these files and folders, absolute or from the root. None if one was never timed.

        A node id counts as its whole file.
        """
        files = self.files(kind)
        chosen: set[str] = set()
        for path in list(paths or ()) or ["."]:
            name = os.path.relpath(self.root / str(path).partition("::")[0], self.root)
            start = "" if name == "." else f"{name}/"
            within = [name] if name in files else [f for f in files if f.startswith(start)]
            if not within:
                return None
            chosen.update(within)
        return sum(files[file] for file in chosen)


def load(root: Path) -> Timings:
    """A damaged file, or one of another format, holds no timings."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        saved = json.loads((cache.project_folder(root) / _NAME).read_bytes())
        if saved["format"] == FORMAT:
            kinds = {
                kind: {file: _amount(took) for file, took in files.items()}
                for kind, files in saved["kinds"].items()
            }
            startup, size = (_amount(saved[key] or 0) for key in ("startup", "worker_size"))
            return Timings(root, kinds, startup or None, int(size) or None)
    return Timings(root)


def _amount(number: float) -> float:
    if not 0 <= number < _LARGEST:
        raise ValueError(number)
    return number


def record(new: Timings) -> None:
    """Lay these over what is saved, and forget files that are gone."""
    root = new.root
    with suppress(OSError, HermeticError):
        folder = cache.claim_project_folder(root)
        with cache.exclusively(folder / "timing"):
            old = load(root)
            kinds = {
                kind: {
                    file: round(took, 4)
                    for file, took in (old.files(kind) | new.files(kind)).items()
                    if (root / file).exists()
                }
                for kind in {*old.kinds, *new.kinds}
            }
            saved = {
                "format": FORMAT,
                "kinds": kinds,
                "startup": new.startup or old.startup,
                "worker_size": new.worker_size or old.worker_size,
            }
            draft = folder / "timing" / _NAME
            draft.write_text(json.dumps(saved))
            draft.replace(folder / _NAME)
