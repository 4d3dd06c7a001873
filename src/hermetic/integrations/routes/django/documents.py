"""The OpenAPI documents of django-ninja and drf-spectacular."""

import inspect
import sys
from typing import Any

from django.conf import settings

from hermetic.api.frameworks import key
from hermetic.integrations.routes.django.urls import Url


def of(urls: list[Url], only: str | None) -> list[dict[str, Any]]:
    roots = [url for url in urls if (url.name or "").endswith(":api-root")]
    apis = [(url.path, getattr(url.view, "keywords", {}).get("api")) for url in roots]
    found = [api.get_openapi_schema(path_prefix=path) for path, api in apis if api]
    if "rest_framework.views" in sys.modules and _has_spectacular():
        found.append(_spectacular(urls, only))
    return found


def ninja_operations(view: Any) -> list[Any] | None:
    """django-ninja gives Django one closure for all methods of a path."""
    if not getattr(view, "__module__", "").startswith("ninja.operation"):
        return None
    inner = inspect.unwrap(view)
    owner = getattr(inner, "__self__", None) or inspect.getclosurevars(inner).nonlocals["self"]
    return list(owner.operations)


def _has_spectacular() -> bool:
    from rest_framework.settings import api_settings

    if "DEFAULT_SCHEMA_CLASS" not in getattr(settings, "REST_FRAMEWORK", {}):
        return False
    bases = getattr(api_settings.DEFAULT_SCHEMA_CLASS, "__mro__", ())
    return any(base.__module__.startswith("drf_spectacular.") for base in bases)


def _spectacular(urls: list[Url], only: str | None) -> dict[str, Any]:
    from drf_spectacular.drainage import GENERATOR_STATS
    from drf_spectacular.settings import spectacular_settings

    generator = spectacular_settings.DEFAULT_GENERATOR_CLASS()
    with GENERATOR_STATS.silence():
        if only:
            method = only.partition(" ")[0]
            views = [url.view for url in urls if key(method, url.path) == only]
            generator._initialise_endpoints()
            generator.endpoints = [
                e for e in generator.endpoints if e[2] == method and e[3] in views
            ]
            try:
                return dict(generator.get_schema(request=None, public=True))
            except Exception:  # The project's hooks may count on what only the whole document has.
                return _spectacular(urls, None)
        return dict(generator.get_schema(request=None, public=True))
