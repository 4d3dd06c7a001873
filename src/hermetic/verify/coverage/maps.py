"""Make the map that the recorder marks, and read it."""

import marshal
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from hermetic.verify.coverage import recorder

_SITE = str(Path(__file__).with_name("site"))

Marks = tuple[list[int], list[int]]
"""The lines that ran, and the first lines of the functions that were entered."""


class Map:
    def __init__(self, path: Path, root: Path, names: Sequence[str]) -> None:
        self._path = path
        self._spans: dict[str, tuple[int, int]] = {}
        index: dict[tuple[int, int], tuple[int, int]] = {}
        self._size = 0
        for name in names:
            found, lines = (root / name).stat(), len((root / name).read_bytes().splitlines()) + 1
            self._spans[name] = index.setdefault((found.st_dev, found.st_ino), (self._size, lines))
            self._size += 2 * lines
        head = marshal.dumps(index)
        path.write_bytes(len(head).to_bytes(recorder.HEADER) + head + bytes(self._size))

    def variables(self, given: Mapping[str, str]) -> dict[str, str]:
        """An outer gate's map stays in the list, so that it counts this one's processes too."""
        ours = {recorder.VARIABLE: str(self._path), "PYTHONPATH": _SITE}
        return {
            name: os.pathsep.join(filter(None, (first, given.get(name))))
            for name, first in ours.items()
        }

    def read(self) -> dict[str, Marks]:
        marks = self._path.read_bytes()[-self._size :]

        def marked(at: int, lines: int) -> list[int]:
            return [line for line, mark in enumerate(marks[at : at + lines]) if mark]

        return {name: (marked(at, n), marked(at + n, n)) for name, (at, n) in self._spans.items()}


@contextmanager
def shared(root: Path, names: Sequence[str]) -> Iterator[Map]:
    """A child that runs as another user can mark it, and nobody can find it without its name."""
    with tempfile.TemporaryDirectory(prefix="hermetic-coverage-") as folder:
        path = Path(folder, secrets.token_hex(16))
        made = Map(path, root, names)
        path.chmod(0o666)
        path.parent.chmod(0o711)
        yield made
