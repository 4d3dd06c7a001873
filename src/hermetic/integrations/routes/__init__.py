"""What each web framework knows of its app's routes, and needs of a request."""

import sys
from importlib import import_module
from typing import Any

_HOMES = {
    "starlette.applications": ("Starlette", "starlette"),
    "flask.app": ("Flask", "flask"),
    "django.core.handlers.base": ("BaseHandler", "django"),
}
_INNER = ("app", "application", "wsgi_app", "wsgi_application", "__self__", "__wrapped__")
_DEEPEST = 30


def lend_to(frameworks: Any) -> None:
    """Takes the module hermetic.api.frameworks."""
    frameworks.detect = lambda app: _detect(app) or frameworks.Framework(app)


def _detect(app: Any) -> Any:
    """Looks through the middleware that is wrapped around the app."""
    for _ in range(_DEEPEST):
        for module, (kind, home) in _HOMES.items():
            if isinstance(app, getattr(sys.modules.get(module), kind, ())):
                return import_module(f"{__name__}.{home}").Routes(app)
        app = next((getattr(app, name) for name in _INNER if hasattr(app, name)), None)
    # Django has one URL map in a process, so its handler need not be found.
    if "django.core.wsgi" in sys.modules or "django.core.asgi" in sys.modules:
        return import_module(f"{__name__}.django").Routes(None)
    return None
