"""A run's files under .hermetic/shots."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermetic import outputs
from hermetic.components import gallery
from hermetic.components.pictures import Picture
from hermetic.errors import HermeticError

FOLDER, VERDICT, INDEX, GALLERY = "shots", "verdict.json", "index.md", "gallery.html"
VERSION = 1


class Album:
    def __init__(self, root: Path) -> None:
        self._root, self.folder = root, root / outputs.FOLDER / FOLDER

    def clear(self) -> None:
        """Remove what the last verdict says that its run wrote, and nothing else."""
        listed: list[str] = []
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            last = json.loads((self.folder / VERDICT).read_bytes())
            listed = [each["path"] for each in last["pictures"] if last["version"] == VERSION]
        pictures = [name for name in map(str, listed) if name.endswith(("-light.png", "-dark.png"))]
        for name in (*pictures, INDEX, GALLERY, VERDICT):
            self._remove(name)

    def begin(self, pictures: list[Picture]) -> None:
        """A run that dies leaves a red verdict, which lists all that it may have written."""
        for picture in pictures:
            self._remove(picture.path)
        self._verdict(pictures, [])

    def finish(self, pictures: list[Picture], others: list[HermeticError]) -> dict[str, Any]:
        for picture in pictures:
            if picture.png:
                self._write(picture.path, picture.png)
        self._write(INDEX, gallery.index(pictures, others))
        self._write(GALLERY, gallery.page(pictures, others, self._root.name))
        return self._verdict(pictures, others)

    def _verdict(self, pictures: list[Picture], others: list[HermeticError]) -> dict[str, Any]:
        verdict = {
            "version": VERSION,
            "ok": not others and not any(picture.findings for picture in pictures),
            "expected": len(pictures),
            "taken": sum(bool(picture.png) for picture in pictures),
            "findings": [error.finding() for error in others],
            "pictures": [picture.data() for picture in pictures],
        }
        self._write(VERDICT, json.dumps(verdict, indent=2) + "\n")
        return verdict

    def _write(self, name: str, content: str | bytes) -> None:
        encoded = content.encode(errors="replace") if isinstance(content, str) else content
        outputs.write(self._root, f"{FOLDER}/{name}", encoded)

    def _remove(self, name: str) -> None:
        with suppress(OSError, ValueError):  # Writing it will say what is wrong.
            path, top = self.folder / name, self.folder.resolve()
            if (folder := path.parent.resolve()).is_relative_to(top):
                path.unlink()
                while folder != top:
                    folder.rmdir()
                    folder = folder.parent
