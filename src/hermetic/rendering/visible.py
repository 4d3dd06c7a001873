"""The text that a browser would show, as far as the markup alone tells."""

import re

from selectolax.lexbor import LexborNode

_UNSEEN = frozenset(
    ("head", "title", "script", "style", "noscript", "datalist", "iframe", "desc", "-comment")
)
_HIDES = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)\b", re.IGNORECASE)
_APART = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote br button caption dd details dialog div dl dt fieldset "
        "figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p "
        "pre section select summary table td textarea th ul",
    )
)


def collapsed(words: str) -> str:
    return " ".join(words.split())


def text(node: LexborNode) -> str:
    """Of what is inside the node, whether or not it is itself shown."""
    parts: list[str] = []
    ahead: list[LexborNode | None] = [*reversed([*node.iter(include_text=True)])]
    while ahead:
        each = ahead.pop()
        if each is None:  # The end of a block.
            parts.append(" ")
        elif (tag := each.tag) == "-text":
            parts.append(each.text_content or "")
        elif tag not in _UNSEEN and not _is_hidden(tag, attributes := each.attributes):
            if tag in _APART:
                parts.append(" ")
                ahead.append(None)
            inside = [*each.iter(include_text=True)]
            if tag == "details" and "open" not in attributes:
                inside = [child for child in inside if child.tag == "summary"][:1]
            ahead += inside[::-1]
    return collapsed("".join(parts))


def _is_hidden(tag: str | None, attributes: dict[str, str | None]) -> bool:
    if "hidden" in attributes or (tag == "dialog" and "open" not in attributes):
        return True
    return "style" in attributes and bool(_HIDES.search(attributes["style"] or ""))
