"""robots.txt as RFC 9309 reads it. Python's own parser lacks its wildcards and its precedence."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from urllib.parse import unquote

_SETTINGS = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


def _lines(text: str) -> Iterator[tuple[str, str]]:
    for line in text.removeprefix("\ufeff").splitlines():
        key, _, content = line.partition("#")[0].partition(":")
        yield key.strip().lower(), content.strip()


def sitemaps(text: str) -> list[str]:
    return [content for key, content in _lines(text) if key == "sitemap" and content]


def rules(text: str) -> list[tuple[str, bool]]:
    """Those for every crawler: each pattern, and whether it allows."""
    found, ours, after_rule = [], False, False
    for key, content in _lines(text):
        if key == "user-agent":
            ours, after_rule = content == "*" or (ours and not after_rule), False
        elif key in ("allow", "disallow"):
            after_rule = True
            if ours and content:
                found.append((unquote(content), key == "allow"))
    return found


def allows(given: list[tuple[str, bool]], path: str) -> bool:
    """The longest pattern that matches decides, and of two as long, the one that allows."""
    matching = (
        (len(rule), allow) for rule, allow in given if fnmatchcase(unquote(path), _glob(rule))
    )
    return max(matching, default=(0, True))[1]


def _glob(rule: str) -> str:
    plain = re.sub(r"[?[]", r"[\g<0>]", rule)
    return plain[:-1] if rule.endswith("$") else f"{plain}*"


def forbids_indexing(directives: Iterable[str]) -> bool:
    """For every crawler: those from "googlebot: noindex" on are for one alone."""
    for directive in directives:
        name, colon, _ = directive.strip().lower().partition(":")
        if colon and name not in _SETTINGS:
            return False
        if {"noindex", "none"} & set(name.split()):
            return True
    return False
