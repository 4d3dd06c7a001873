"""The scripts that a browser loads with a page, as far as they can be known without running them."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import quote, urljoin

from hermetic.rendering.document import Document

INLINE = "inline"
MOST = 2000
_CLASSIC = re.compile(r"|(text|application)/(x-)?(java|ecma)script")
# Comments, strings and regular expressions are matched only so that they are passed over.
_TOKENS = re.compile(
    r"""(?<![\w$.])(?:from|import)\s*+(["'])([^"'\n]*+)\1"""
    r"""|//[^\n]*+|/\*.*?(?:\*/|\Z)|`(?>[^`\\]|\\.)*+`?"""
    r"""|"(?>[^"\\\n]|\\.)*+"?|'(?>[^'\\\n]|\\.)*+'?"""
    r"""|[=(,:&|!?][ ]?/(?![/*])(?>[^/\\\n[]|\\.|\[(?>[^]\\\n]|\\.)*+\]?)*+/?""",
    re.DOTALL,
)


def sizes(page: Document, url: str, read: Callable[[str], bytes | None]) -> dict[str, int | None]:
    """The bytes of each by its address, or None if `read` cannot get it. Those in the page are
    summed under INLINE. What a module imports counts, but not what it may load with `import()`."""
    root = page._node
    if base := root.css_first("base[href]"):
        with suppress(ValueError):  # A browser goes without it too.
            url = urljoin(url, base.attrs.sget("href"))
    mapped, inline = _import_map(page, url), 0
    links = root.css('link[rel~="modulepreload" i][href]')
    waiting = [(_joined(url, link.attrs.sget("href")), True) for link in links]
    for script in root.css("script:not([nomodule], noscript script)"):
        kind = script.attrs.sget("type").strip().lower()
        if not (kind == "module" or _CLASSIC.fullmatch(kind)):
            continue
        if source := script.attrs.sget("src").strip():
            waiting.append((_joined(url, source), kind == "module"))
        else:
            inline += len(script.text().encode())
            waiting += _imports(script.text(), url, mapped) if kind == "module" else ()
    found: dict[str, int | None] = {INLINE: inline}
    for named, is_module in waiting:  # It grows meanwhile.
        if (address := named.partition("#")[0]) in found:
            continue
        if address.startswith("data:"):
            content: bytes | None = address.encode()
        else:
            content = read(address) if len(found) <= MOST and "://" in address else None
        found[address] = None if content is None else len(content)
        if content and is_module:
            waiting += _imports(content.decode(errors="replace"), address, mapped)
    return found


def _import_map(page: Document, url: str) -> dict[str, str]:
    mapped: dict[str, str] = {}
    for script in page._node.css('script[type="importmap" i]'):
        with suppress(ValueError, TypeError, AttributeError, RecursionError):  # So does a browser.
            entries = json.loads(script.text()).get("imports", {}).items()
            mapped = {_absolute(name, url): urljoin(url, to) for name, to in entries} | mapped
    return mapped


def _absolute(name: str, url: str) -> str:
    return _joined(url, name) if name.startswith(("/", "./", "../")) else name


def _joined(url: str, name: str) -> str:
    """What is no address, as with an unfilled [host], counts as a script that cannot be had."""
    try:
        return urljoin(url, name)
    except ValueError:
        return quote(name)


def _imports(source: str, url: str, mapped: dict[str, str]) -> Iterator[tuple[str, bool]]:
    for name in (_absolute(each[2], url) for each in _TOKENS.finditer(source) if each[2]):
        starts = (s for s in mapped if s == name or (s.endswith("/") and name.startswith(s)))
        start = max(starts, key=len, default=None)
        yield name if start is None else mapped[start] + name[len(start) :], True
