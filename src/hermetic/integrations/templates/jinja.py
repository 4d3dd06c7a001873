"""Jinja: a Flask app's environment, Starlette's Jinja2Templates, or an environment by itself."""

import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from traceback import walk_tb
from typing import Any

from jinja2 import Environment, Template, TemplateNotFound, TemplateSyntaxError

from hermetic import callsite
from hermetic.api import wsgi
from hermetic.api.app import App
from hermetic.api.wire import Message
from hermetic.hooks import around
from hermetic.integrations.templates import made
from hermetic.rendering.engines import usage


class Bare:
    def __init__(self, environment: Environment) -> None:
        self.environment = environment

    def folders(self) -> list[Path]:
        return _folders(self.environment.loader)

    def names(self) -> list[str]:
        with suppress(TypeError):  # A loader need not be able to list.
            return self.environment.list_templates()
        return []

    def has(self, name: str) -> bool:
        try:
            self.environment.get_template(name)
        except TemplateNotFound:
            return False
        return True

    def render(self, name: str, context: dict[str, Any], request: Message) -> str:
        return self.environment.get_template(name).render(context)


class OfFlask(Bare):
    def __init__(self, app: Any) -> None:
        super().__init__(app.jinja_env)
        self._app = app

    def folders(self) -> list[Path]:
        owners = (self._app, *self._app.iter_blueprints())
        return super().folders() + [f for each in owners for f in _folders(each.jinja_loader)]

    def render(self, name: str, context: dict[str, Any], request: Message) -> str:
        from flask import render_template
        from werkzeug.exceptions import HTTPException

        with self._app.request_context(wsgi.environ(request)):
            with suppress(HTTPException):  # Such as a hook's demand for a login.
                self._app.preprocess_request()
            return render_template(name, **context)


def _folders(loader: Any) -> list[Path]:
    own = getattr(loader, "searchpath", None) or filter(
        None, [getattr(loader, "_template_root", 0)]
    )
    inner = getattr(loader, "loaders", ())
    return [*map(Path, own), *(folder for each in inner for folder in _folders(each))]


def find(app: App | None) -> list[Bare]:
    served = app and app.framework.app
    found: list[Bare] = []
    if isinstance(served, getattr(sys.modules.get("flask"), "Flask", ())):
        found.append(OfFlask(served))
    known = list(made.values())
    for wrapper in (each for each in known if not isinstance(each, Environment)):
        found.append(import_module(f"{__package__}.starlette").OfStarlette(wrapper, app))
    taken = {engine.environment for engine in found}
    loose = (Bare(e) for e in known if isinstance(e, Environment) and e.loader and e not in taken)
    return found + [engine for engine in loose if not _is_a_librarys(engine)]


def _is_a_librarys(engine: Bare) -> bool:
    folders = engine.folders()
    return bool(folders) and all(callsite.is_library(f"{folder}/") for folder in folders)


@cache
def watch() -> None:
    @around(Template, "render")
    def _(render: Any, template: Any, /, *args: Any, **keywords: Any) -> Any:
        if (noting := usage.get()) is None:
            return render(template, *args, **keywords)
        with noting.rendering(template.name, dict(*args, **keywords)) as use:
            use.html = render(template, *args, **keywords)
        return use.html

    @around(Template, "render_async")
    async def _(render: Any, template: Any, /, *args: Any, **keywords: Any) -> Any:
        if (noting := usage.get()) is None:
            return await render(template, *args, **keywords)
        with noting.rendering(template.name, dict(*args, **keywords)) as use:
            use.html = await render(template, *args, **keywords)
        return use.html

    def streamed(generate: Any, template: Any, /, *args: Any, **keywords: Any) -> Any:
        if (noting := usage.get()) and not noting.current:
            noting.begin(template.name, dict(*args, **keywords))
        return generate(template, *args, **keywords)

    @around(Template, "new_context")
    def _(
        new: Any, template: Any, vars: Any = None, shared: bool = False, locals: Any = None
    ) -> Any:
        """An include shares its context."""
        if shared and (noting := usage.get()):
            noting.note(template.name, component=True)
        return new(template, vars, shared, locals)

    def imported(module: Any, template: Any, *args: Any) -> Any:
        if noting := usage.get():
            noting.note(template.name, component=True)
        return module(template, *args)

    def drawn_in(load: Any, env: Any, /, *args: Any, **keywords: Any) -> Any:
        """A template that asks for another gives its own name as the second argument."""
        template = load(env, *args, **keywords)
        if (noting := usage.get()) and len(args) > 1:
            noting.note(template.name, component=False)
        return template

    for name in ("generate", "generate_async"):
        around(Template, name)(streamed)
    for name in ("_get_default_module", "_get_default_module_async"):
        around(Template, name)(imported)
    for name in ("get_template", "select_template"):
        around(Environment, name)(drawn_in)


def locate(error: BaseException) -> str | None:
    for each in (error, error.__cause__):  # Django's backend raises an error of its own.
        if isinstance(each, TemplateSyntaxError):
            return f"{each.filename or each.name}:{each.lineno}"
    # Jinja rewrites a traceback, so that its frames have the templates' files and lines.
    frames = walk_tb(error.__traceback__)
    places = [
        f"{f.f_code.co_filename}:{n}" for f, n in frames if "__jinja_exception__" in f.f_globals
    ]
    return places[-1] if places else None
