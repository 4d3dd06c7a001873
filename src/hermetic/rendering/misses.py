"""The errors of a CSS query, which name what the page has instead."""

import re
from difflib import get_close_matches
from textwrap import shorten

from selectolax.lexbor import LexborNode, SelectolaxError

from hermetic.errors import HermeticError
from hermetic.rendering import visible

LONGEST = 2000
_SHOWN, _PIECES, _COMPARED = 3, 12, 2000
_PIECE = re.compile(r"""\[(?:"[^"]*"|'[^']*'|[^]])*\]|:+[\w-]+(?:\([^)]*\))?|[.#]?[\w-]+""")
_ATTRIBUTE = re.compile(r"\[\s*([\w-]+)")


def bounded(selector: str) -> str:
    __tracebackhide__ = True
    if not isinstance(selector, str) or len(selector) > LONGEST:
        cause = f"a selector is a string of at most {LONGEST:,} characters"
        raise HermeticError("X_RENDER_SELECTOR_INVALID", cause, 'write one like "ul.orders > li"')
    return selector


def matching(root: LexborNode, selector: str) -> list[LexborNode]:
    """The engine gives an element once for each selector of a list that it matches."""
    return list({node.mem_id: node for node in root.css(selector)}.values())


def unparsed(selector: str) -> HermeticError:
    fix = 'write CSS, as in "ul.orders > li[data-id=\'7\']"; to match words, pass text="..."'
    return HermeticError("X_RENDER_SELECTOR_INVALID", f"{selector!r} is no CSS selector", fix)


def no_match(selector: str, root: LexborNode) -> HermeticError:
    cause = f"nothing matches {selector!r}"
    fix = f"to assert that there is none, write count({selector!r}) == 0"
    pieces = list(_PIECE.finditer(selector))[:_PIECES]
    for piece in pieces:
        start, end = selector[: piece.start()], selector[piece.end() :]
        near = get_close_matches(piece[0], _alike(piece[0], root), _SHOWN)
        if mended := [start + each + end for each in near if _found(root, start + each + end)]:
            fix = f"did you mean {' or '.join(map(repr, mended))}?"
            break
    for piece in pieces[-2::-1]:
        if found := _found(root, part := selector[: piece.end()]):
            cause += f", though {part!r} matches {_listed(found)}"
            break
    return HermeticError("X_RENDER_NO_MATCH", cause, fix)


def no_text(selector: str, wanted: str, texts: list[str]) -> HermeticError:
    short = dict.fromkeys(each[:200] for each in texts[:_COMPARED])
    near = ", ".join(map(repr, get_close_matches(wanted[:200], short, _SHOWN, 0)))
    cause = f"{selector!r} matches {len(texts):,}, and none shows {wanted!r}"
    return HermeticError("X_RENDER_NO_MATCH", cause, f"the nearest texts are {near}")


def many(selector: str, found: list[LexborNode]) -> HermeticError:
    cause = f"{selector!r} matches {_listed(found)}"
    fix = f'narrow the selector, pass text="...", or write all({selector!r})'
    return HermeticError("X_RENDER_MANY_MATCHES", cause, fix)


def described(node: LexborNode) -> str:
    """Values of other attributes are left out: a form's may be a token."""
    named = "".join(f' {n}="{v}"' for n in ("id", "class", "name") if (v := node.attrs.get(n)))
    return f"<{node.tag}{named}>{shorten(visible.text(node)[:200], 40, placeholder='...')}"


def _listed(found: list[LexborNode]) -> str:
    rest = ", ..." if len(found) > _SHOWN else ""
    return f"{len(found):,}: {', '.join(map(described, found[:_SHOWN]))}{rest}"


def _found(root: LexborNode, selector: str) -> list[LexborNode]:
    try:
        return matching(root, selector)
    except SelectolaxError:
        return []


def _alike(piece: str, root: LexborNode) -> list[str]:
    """The page's tags, ids, classes or attributes, whichever the piece is."""
    nodes = root.css("*")
    if named := _ATTRIBUTE.match(piece):
        made = [f'[{named[1]}="{v}"]' for node in nodes if (v := node.attrs.get(named[1]))]
        made = made or [piece.replace(named[1], n, 1) for node in nodes for n in node.attributes]
    elif kind := {".": "class", "#": "id"}.get(piece[0]):
        made = [piece[0] + word for node in nodes for word in (node.attrs.get(kind) or "").split()]
    else:
        made = [node.tag or "" for node in nodes]
    return [each for each in dict.fromkeys(made) if len(each) <= 200][:_COMPARED]
