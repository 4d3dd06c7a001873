"""The project's templates, rendered by its own engine inside a request."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hermetic import callsite, errors
from hermetic.api import app as apps
from hermetic.api import frameworks, wire
from hermetic.errors import HermeticError, nearest
from hermetic.rendering import engines
from hermetic.sandbox import Sandbox

_NO_ENGINE = (
    'write app = "shop.main:app" under [tool.hermetic], or import the module that makes the '
    "Jinja Environment in conftest.py"
)


def of(sandbox: Sandbox) -> "Templates":
    __tracebackhide__ = True
    return Templates(apps.of(sandbox) if sandbox.config.app else None)


class Templates:
    def __init__(self, app: apps.App | None) -> None:
        self._app = app

    def render(
        self,
        name: str,
        context: Mapping[str, Any] | None = None,
        *,
        url: str = "/",
        headers: Mapping[str, str] | None = None,
    ) -> str:
        """As if for a GET of `url` with these headers. The route's own view is not called."""
        __tracebackhide__ = True
        request = wire.addressed("GET", url)
        host = self._app.framework.host() if self._app else frameworks.HOST
        request.headers = {"host": host, "user-agent": "hermetic"} | request.headers
        request.headers |= {n.lower(): wire.header(text) for n, text in (headers or {}).items()}
        work = (name, dict(context or {}), request)
        try:
            return self._app.blocking(self._render, *work) if self._app else self._render(*work)
        except HermeticError:
            raise
        except Exception as error:
            at = engines.locate(error) or callsite.raising_line(error)
            raise failed(error, at) from None

    def name_of(self, path: Path) -> str:
        __tracebackhide__ = True
        file = path.resolve()
        folders = [
            folder.resolve() for each in engines.find(self._app) for folder in each.folders()
        ]
        for folder in folders:
            if file.is_relative_to(folder):
                return file.relative_to(folder).as_posix()
        own = [str(folder) for folder in folders if not callsite.is_library(f"{folder}/")]
        fix = f"move it under {nearest(str(file), own)}" if own else _NO_ENGINE
        raise HermeticError("X_TEMPLATE_UNKNOWN", f"{path} is in no folder of templates", fix)

    def _render(self, name: str, context: dict[str, Any], request: wire.Message) -> str:
        __tracebackhide__ = True
        found = engines.find(self._app)
        if engine := next((each for each in found if each.has(name)), None):
            return engine.render(name, context, request)
        names = [known for each in found for known in each.names()]
        fix = f'did you mean "{nearest(name, names)}"?' if names else _NO_ENGINE
        raise HermeticError("X_TEMPLATE_UNKNOWN", f"there is no template {name!r}", fix)


def failed(error: BaseException, at: str | None) -> HermeticError:
    cause = f"rendering raised {type(error).__name__}: {errors.message(error)}"
    if (own := callsite.raising_line(error)) and own != at and ".py:" in own:
        cause += f"\nthe last line of Python was {own}"
    fix = "correct that line, or give the template what it lacks in its context"
    return HermeticError("X_TEMPLATE_FAILED", cause, fix, at=at)
