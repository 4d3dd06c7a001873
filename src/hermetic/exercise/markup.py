"""HTML pages that ask for nothing else, in which text stays text."""

from html import escape
from importlib import resources

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"


class Html(str):
    """Already escaped. Any other text is escaped on its way into a tag."""


def tag(name: str, /, *content: object, **attributes: str | bool | None) -> Html:
    written = "".join(
        f" {key}" if given is True else f' {key.strip("_").replace("_", "-")}="{escape(given)}"'
        for key, given in attributes.items()
        if given
    )
    if name in ("meta", "link", "input", "img"):
        return Html(f"<{name}{written}>")
    parts = (c if isinstance(c, Html) else escape(str(c)) for c in content if c not in (None, ""))
    return Html(f"<{name}{written}>{''.join(parts)}</{name}>")


def asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def document(title: str, main: Html, script: str, style: str = "") -> str:
    """`style` adds to the one that all pages share."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", Html(asset("page.css") + style)),
    )
    body = tag("body", main, tag("script", Html(script)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"
