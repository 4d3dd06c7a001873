"""Have Django's file storages work on copies for a while, inside a test."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from django.conf import settings
from django.core.files.storage import FileSystemStorage
from django.test import override_settings

from hermetic import cache
from hermetic.integrations.django import storage as storages
from hermetic.sandbox import Sandbox


@contextmanager
def copies(sandbox: Sandbox) -> Iterator[None]:
    """A file is copied when it is first named, since the test's own rows may point at it."""
    with TemporaryDirectory(dir=sandbox.gate.policy.folder) as name:
        folder = Path(name)
        diverted = SimpleNamespace(MEDIA_ROOT=settings.MEDIA_ROOT, STORAGES=settings.STORAGES)
        storages.Scratch(sandbox, folder).divert_settings(diverted)
        diverted.STORAGES |= {a: s for a, s in settings.STORAGES.items() if _is_in_memory(s)}
        if diverted.STORAGES == settings.STORAGES:  # Setting it would empty those in memory.
            del diverted.STORAGES
        overlay = _Overlay(folder, {str(diverted.MEDIA_ROOT): str(settings.MEDIA_ROOT)})
        sandbox.on_leave.append(overlay.forget)
        try:
            with override_settings(**vars(diverted)), overlay.laid():
                yield
        finally:
            sandbox.on_leave.remove(overlay.forget)


class _Overlay:
    def __init__(self, folder: Path, originals: dict[str, str]) -> None:
        self._folder, self._originals = folder, originals
        self._named: set[str] = set()

    @contextmanager
    def laid(self) -> Iterator[None]:
        usual, moved = FileSystemStorage.path, []

        def path(storage: Any, name: str) -> str:
            if storages._is_static(storage):
                return str(usual(storage, name))
            if not Path(real := storage.location).is_relative_to(self._folder):
                storage.location = str(self._folder / cache.digest(real)[:12])
                self._originals[storage.location] = real
                moved.append(storage)
            return self._filled(usual(storage, name), storage.location)

        try:
            with patch.object(FileSystemStorage, "path", path):
                yield
        finally:
            for storage in moved:
                vars(storage).pop("location", None)

    def _filled(self, copy: str, location: str) -> str:
        original = Path(self._originals.get(location, location), Path(copy).relative_to(location))
        if copy not in self._named and original.is_file() and not Path(copy).exists():
            Path(copy).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copy)
        self._named.add(copy)
        return copy

    def forget(self, _: object) -> None:
        self._named.clear()
        for path in [path for path in self._folder.rglob("*") if path.is_file()]:
            path.unlink()


def _is_in_memory(given: dict[str, Any]) -> bool:
    return str(given.get("BACKEND")).endswith(".InMemoryStorage")
