"""Parsed HTML: its visible text, and CSS queries that raise when they find nothing."""

import re
from functools import cached_property
from itertools import accumulate

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from hermetic.errors import HermeticError, nearest
from hermetic.rendering import metadata, misses, visible

LARGEST, DEEPEST = 64 * 2**20, 10_000
_CONTAINER = re.compile(r"<(/?)(?:div|span|section|article|ul|ol|table|form)[\s>]", re.IGNORECASE)
_FIRST_TAG = re.compile(r"(?>\s|<!--(?>.*?-->))*+<(\w+)", re.DOTALL)
_IN_TABLES = ("tr", "td", "th", "tbody", "thead", "tfoot", "caption", "colgroup", "col")


class _Queries:
    _node: LexborNode

    @property
    def text(self) -> str:
        """What a reader sees, on one line. Style sheets and scripts are not applied."""
        return visible.text(self._node)

    def count(self, selector: str) -> int:
        """The one query that may find nothing."""
        __tracebackhide__ = True
        return len(self._select(selector))

    def all(self, selector: str, *, text: str | None = None) -> "list[Element]":
        """At least one. With `text`, only those whose visible text holds it."""
        __tracebackhide__ = True
        if not (found := self._select(selector)):
            raise misses.no_match(selector, self._node)
        if text is not None:
            texts, wanted = list(map(visible.text, found)), visible.collapsed(text)
            found = [node for node, each in zip(found, texts, strict=True) if wanted in each]
            if not found:
                raise misses.no_text(selector, wanted, texts)
        return list(map(Element, found))

    def one(self, selector: str, *, text: str | None = None) -> "Element":
        """Exactly one."""
        __tracebackhide__ = True
        first, *others = found = self.all(selector, text=text)
        if others:
            raise misses.many(selector, [each._node for each in found])
        return first

    def _select(self, selector: str) -> list[LexborNode]:
        __tracebackhide__ = True
        try:
            return misses.matching(self._node, misses.bounded(selector))
        except (SelectolaxError, UnicodeError):
            raise misses.unparsed(selector) from None


class Element(_Queries):
    """Its queries find what is inside it."""

    def __init__(self, node: LexborNode) -> None:
        self._node = node

    @property
    def tag(self) -> str:
        return self._node.tag or ""

    @property
    def html(self) -> str:
        return self._node.html or ""

    @property
    def attributes(self) -> dict[str, str]:
        """One without a value, such as `disabled`, is the empty string."""
        return {name: content or "" for name, content in self._node.attributes.items()}

    def __getitem__(self, name: str) -> str:
        __tracebackhide__ = True
        attributes = self.attributes
        if name not in attributes:
            fix = f'did you mean "{nearest(name, attributes)}"?' if attributes else "add it"
            raise HermeticError("X_RENDER_NO_MATCH", f"{self!r} has no attribute {name!r}", fix)
        return attributes[name]

    def __contains__(self, name: str) -> bool:
        """Whether it has the attribute."""
        return name in self.attributes

    def __repr__(self) -> str:
        return misses.described(self._node)

    def _select(self, selector: str) -> list[LexborNode]:
        __tracebackhide__ = True
        return [node for node in super()._select(selector) if node.mem_id != self._node.mem_id]


class Document(_Queries):
    """A page or a part of one, parsed as a browser would when something is first asked of it."""

    def __init__(self, html: str) -> None:
        self.html = html

    @cached_property
    def _node(self) -> LexborNode:  # type: ignore[override]
        __tracebackhide__ = True
        html = self.html.removeprefix("\ufeff")
        _check_size(html)
        # Outside a table, a parser drops the tags of rows and cells.
        if (first := _FIRST_TAG.match(html)) and first[1].lower() in _IN_TABLES:
            html = f"<table>{html}"
        root = LexborHTMLParser(html).root
        assert root, "a parser always makes <html>"
        return root

    @cached_property
    def text(self) -> str:
        return super().text

    @cached_property
    def meta(self) -> metadata.Metadata:
        return metadata.Metadata(self._node)


def _check_size(html: str) -> None:
    """A parser's time grows with the square of the depth."""
    __tracebackhide__ = True
    if len(html) > LARGEST:
        cause = f"the page has {len(html):,} characters, and {LARGEST:,} is the most"
        raise HermeticError("X_RENDER_TOO_LARGE", cause, "render fewer rows")
    if html.count("<") > DEEPEST:
        depths = accumulate(-1 if closes else 1 for closes in _CONTAINER.findall(html))
        if max(depths, default=0) > DEEPEST:
            cause = f"the page's elements are nested more than {DEEPEST:,} deep"
            raise HermeticError(
                "X_RENDER_TOO_LARGE", cause, "close the tag that a loop leaves open"
            )
