"""Keep what Django's file storages write or delete in a scratch folder, undone with each scope."""

import os
import sys
from pathlib import Path
from typing import Any

from hermetic import cache
from hermetic.hooks import around
from hermetic.sandbox import Sandbox
from hermetic.scope import Scope

_ON_DISK = {"BACKEND": "django.core.files.storage.FileSystemStorage"}


class Scratch:
    def __init__(self, sandbox: Sandbox | None, folder: Path) -> None:
        """Without a sandbox, as in a child, nothing is undone."""
        self._sandbox, self._folder = sandbox, folder
        self._before: dict[Scope, set[Path]] = {}

    def divert_settings(self, settings: Any) -> None:
        """Code that joins paths to MEDIA_ROOT follows too, and a bucket becomes a folder."""
        (media := self._folder / "media").mkdir(parents=True, exist_ok=True)
        settings.MEDIA_ROOT = media if isinstance(settings.MEDIA_ROOT, Path) else str(media)
        settings.STORAGES = {
            alias: given if alias == "staticfiles" or _is_on_disk(given) else _ON_DISK
            for alias, given in settings.STORAGES.items()
        }

    def install(self, module: Any) -> None:
        """A storage with a location of its own gets a scratch one too."""

        @around(module.FileSystemStorage, "path")
        def _(path: Any, storage: Any, name: str) -> str:
            real: str = path(storage, name)
            if Path(real).is_relative_to(self._folder) or _is_static(storage):
                return real
            own = self._folder / cache.digest(storage.location)[:12]
            storage.location = str(own)
            return str(path(storage, name))

        if self._sandbox:
            self._sandbox.on_enter.append(self._enter)
            self._sandbox.on_leave.append(self._leave)

    def _enter(self, scope: Scope) -> None:
        self._before[scope] = self._files()

    def _leave(self, scope: Scope) -> None:
        for path in self._files() - self._before.pop(scope, set()):
            path.unlink(missing_ok=True)

    def _files(self) -> set[Path]:
        return {Path(top, name) for top, _, names in os.walk(self._folder) for name in names}


def _is_on_disk(given: dict[str, Any]) -> bool:
    return bool(given.get("BACKEND") == _ON_DISK["BACKEND"])


def _is_static(storage: Any) -> bool:
    """Static files are read for manifests and served, by their storage or by a finder's."""
    finders = sys.modules.get("django.contrib.staticfiles.finders")
    found = (getattr(each, "storages", {}) for each in (finders.get_finders() if finders else ()))
    kinds = {kind.__name__ for kind in type(storage).__mro__}
    return (
        "StaticFilesStorage" in kinds
        or hasattr(storage, "prefix")
        or any(storage in s.values() for s in found)
    )
