"""Django's URL map, as paths with {names}."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.urls import get_resolver
from django.urls.resolvers import RegexPattern
from django.utils.regex_helper import normalize

from hermetic.api import frameworks
from hermetic.api.frameworks import CONVERTERS
from hermetic.api.operations import Parameter, Schema

_VARIABLE = re.compile(r"<(?:([^>:]+):)?([^>]+)>")
_GROUP = re.compile(r"\((?:\?P<(\w+)>|(?!\?))((?:\\.|\[[^\]]*\]|[^()\\\[]|\([^()]*\))*)\)")
_CHOICE = re.compile(r"(\(\?:[^()|]*)\|[^()]*(?=\))")
_DIGITS = re.compile(r"(\\d|\[0-9\])\+")


@dataclass(frozen=True)
class Url:
    path: str
    parameters: tuple[Parameter, ...]
    view: Any
    name: str | None
    borrowed: bool
    """It is in a library's URL module, as the admin's are."""


def walk(resolver: Any = None, above: Url | None = None) -> Iterator[Url]:
    above = above or Url("/", (), None, None, False)
    for entry in (resolver or get_resolver()).url_patterns:
        path, schemas = _read(entry.pattern)
        path = above.path + path
        given = (Parameter(name, "path", schema, True) for name, schema in schemas.items())
        parameters = (*above.parameters, *given)
        if hasattr(entry, "url_patterns"):
            module = entry.urlconf_module
            borrowed = hasattr(module, "urlpatterns") and not frameworks.is_own(module)
            borrowed = borrowed or above.borrowed or entry.app_name == "admin"
            name = ":".join(filter(None, (above.name, entry.namespace)))
            yield from walk(entry, Url(path, parameters, None, name, borrowed))
        elif not re.search(r"\.\{format\}/?$|(?<!/)\{format\}$", path):  # DRF's twin of each route.
            name = entry.name and ":".join(filter(None, (above.name, entry.name)))
            yield Url(path, parameters, entry.callback, name, above.borrowed)


def _read(pattern: Any) -> tuple[str, dict[str, Schema]]:
    if not isinstance(pattern, RegexPattern):
        schemas = {
            name: CONVERTERS.get(kind.replace("path", "str") or "str")
            or _matching(pattern.converters[name].regex)
            for kind, name in _VARIABLE.findall(str(pattern))
        }
        return _VARIABLE.sub(r"{\2}", str(pattern)), schemas
    # Django cannot reverse a choice outside a capturing group, so the first is taken.
    first = _CHOICE.sub(r"\1", str(pattern)).partition("$|")[0]
    template, names = normalize(first)[0]
    groups = _GROUP.findall(str(pattern))
    unnamed = {f"_{n}": inner for n, inner in enumerate(i for name, i in groups if not name)}
    inners = dict(groups) | unnamed
    path = re.sub(r"%\((\w+)\)s", r"{\1}", template)
    return path, {name: _matching(inners.get(name, "[^/]+")) for name in names}


def _matching(pattern: str) -> Schema:
    if _DIGITS.fullmatch(pattern):
        return CONVERTERS["int"]
    return {"type": "string", "pattern": f"^(?:{pattern})$"}
