"""The template engines that a project has, and what each needs of a request."""

import sys
from functools import cache
from importlib import import_module
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from hermetic.hooks import around
from hermetic.patching import when_imported

_MAKERS = {"jinja2.environment": "Environment", "starlette.templating": "Jinja2Templates"}
_ENGINES = {"django.template.base": "django", "jinja2.environment": "jinja"}
made: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""Jinja's environments and Starlette's wrappers of them, of which no framework keeps a list."""
_order = count()


def install() -> None:
    for name in _MAKERS:
        when_imported(name, _note_instances)
    when_imported("hermetic.rendering.engines", _lend_to)


def _note_instances(module: Any) -> None:
    @around(getattr(module, _MAKERS[module.__name__]), "__init__")
    def _(initialise: Any, self: Any, /, *args: Any, **keywords: Any) -> None:
        initialise(self, *args, **keywords)
        made[next(_order)] = self


def _lend_to(engines: Any) -> None:
    """Takes the module hermetic.rendering.engines."""
    engines.find = lambda app: [engine for kind in _kinds() for engine in kind.find(app)]
    engines.watch = lambda: [kind.watch() for kind in _kinds()]
    engines.static = _static
    engines.locate = lambda error: next(filter(None, (k.locate(error) for k in _kinds())), None)


def _static(url: str, origin: str) -> Any:
    if "django.core.handlers.base" not in sys.modules:
        return None
    return _kind("django").static(url, origin)


def _kinds() -> list[Any]:
    return [_kind(own) for module, own in _ENGINES.items() if module in sys.modules]


@cache
def _kind(name: str) -> Any:
    return import_module(f"{__name__}.{name}")
