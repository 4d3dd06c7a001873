"""What a page tells search engines and link previews about itself."""

import json
from functools import cached_property
from typing import Any

from selectolax.lexbor import LexborNode

from hermetic.errors import HermeticError
from hermetic.rendering.visible import collapsed


class Metadata:
    """What the page lacks is None or empty. Of two that have the same name, the first counts."""

    def __init__(self, root: LexborNode) -> None:
        self._root = root
        title = root.css_first("title:not(svg title)")
        self.title = collapsed(title.text()) if title else None
        self.lang = root.attributes.get("lang")
        link = root.css_first('head link[rel~="canonical" i]')
        self.canonical = link.attributes.get("href") if link else None
        named = [
            (name.lower(), collapsed(node.attributes.get("content") or ""))
            for node in root.css("meta")
            if (name := node.attributes.get("property") or node.attributes.get("name"))
        ]
        self.named = dict(named[::-1])
        """Every <meta>, by its name or property in lower case."""
        self.description = self.named.get("description")
        rules = ",".join(content for name, content in named if name == "robots")
        self.robots = [rule.strip() for rule in rules.lower().split(",") if rule.strip()]
        self.open_graph = {n[3:]: content for n, content in self.named.items() if n[:3] == "og:"}

    @cached_property
    def json_ld(self) -> list[Any]:
        """The value of each block."""
        __tracebackhide__ = True
        blocks = self._root.css('script[type="application/ld+json" i]')
        try:
            return [json.loads(block.text()) for block in blocks]
        except (ValueError, RecursionError) as error:
            cause = f"a JSON-LD block of the page is not JSON: {error}"
            fix = "make it with the engine's JSON filter, such as `tojson`"
            raise HermeticError("X_RENDER_JSON_INVALID", cause, fix) from None
