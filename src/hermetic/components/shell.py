"""The document that a component is mounted in."""

import re
import sys
from contextlib import nullcontext
from html import escape
from pathlib import Path
from urllib.parse import quote

from hermetic.components.library import Library
from hermetic.components.states import State
from hermetic.errors import HermeticError
from hermetic.rendering import templates
from hermetic.sandbox import Sandbox

HOST = "[data-hermetic-host]"
FILES = "/__project__/"
"""The project's own styles and scripts are served under this."""

_SLOT = "hermetic-puts-the-component-here"
_PLAIN = """<!doctype html>
<html lang="en" data-theme="{theme}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
</head>
<body style="margin: 16px">{slot}</body>
</html>"""
_FIRST_TAG = re.compile(r"\s*(?><!--(?s:.*?)-->\s*)*+<(\w+)")
# The parser drops these outside a table.
_IN_TABLE = ("tr", "td", "th", "tbody", "thead", "tfoot", "caption")


def document(sandbox: Sandbox, library: Library, state: State, theme: str) -> str:
    __tracebackhide__ = True
    engine = templates.of(sandbox)
    django = sys.modules.get("django.utils.timezone")
    with django.override(state.zone) if django else nullcontext():
        html = engine.render(engine.name_of(state.template), state.context)
        if library.shell:
            page = engine.render(library.shell, {"component": _SLOT, "theme": theme})
        else:
            page = _PLAIN.format(theme=theme, title=escape(str(state)), slot=_SLOT)
    if (slots := page.count(_SLOT)) != 1:
        cause = f"the shell {library.shell} shows the component {slots} times"
        raise HermeticError("X_CONFIG_INVALID", cause, "write {{ component }} in it, once")
    first = _FIRST_TAG.match(html)
    tag = "table" if first and first[1].lower() in _IN_TABLE else "div"
    assets = [f'<link rel="stylesheet" href="{_url(library, s)}">' for s in library.styles]
    for script in library.scripts:
        kind = 'type="module"' if str(script).endswith(".mjs") else "defer"
        assets.append(f'<script {kind} src="{_url(library, script)}"></script>')
    return page.replace(_SLOT, f"{''.join(assets)}<{tag} {HOST[1:-1]}>{html}</{tag}>")


def _url(library: Library, asset: str | Path) -> str:
    if isinstance(asset, Path):
        return FILES + quote(asset.relative_to(library.root).as_posix())
    return escape(asset)
