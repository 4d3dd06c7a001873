"""Point Django's caches in files and in Redis at places that are this worker's own."""

import os
import re
from pathlib import Path
from typing import Any

from hermetic import children
from hermetic.hooks import around


def folder() -> Path:
    return Path(os.environ[children.SANDBOX], "file-caches")


def install(cache: Any) -> None:
    files, redis = folder(), os.environ.get(children.REDIS)

    @around(cache.CacheHandler, "configure_settings")
    def _(configure: Any, self: Any, given: Any) -> Any:
        caches = configure(self, given)
        for number, settings in enumerate(_without_overrides().values()):
            backend = settings.get("BACKEND", "").lower()
            if "filebased" in backend:
                settings["LOCATION"] = str(files / str(number))
            elif redis and re.search("redis|valkey", backend):
                database = re.search(r"\w(/\d+)\b", str(settings.get("LOCATION")))
                settings["LOCATION"] = redis + (database[1] if database else "")
                for key in ("PASSWORD", "password", "username"):
                    settings.get("OPTIONS", {}).pop(key, None)
        return caches


def _without_overrides() -> Any:
    """A test that names a location of its own is to get it."""
    from django.conf import global_settings, settings

    holder = settings._wrapped
    while vars(holder).get("default_settings", global_settings) is not global_settings:
        holder = holder.default_settings
    return getattr(holder, "CACHES", {})
