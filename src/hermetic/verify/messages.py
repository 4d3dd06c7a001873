"""The messages that Python code and Django or Jinja templates mark for translation."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from hermetic.verify.syntax import last_name, string

TEMPLATES = (".html", ".htm", ".txt", ".xml", ".jinja", ".jinja2", ".j2")
_FUNCTION = re.compile(r"_|(?:lazy_)?u?(?P<plural>n?)(?P<context>p?)gettext(?:_lazy|_noop)?")
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_TOKEN = re.compile(r"\{#(?:(?!\{#).)*?#\}|\{%(?:(?!\{%).)*?%\}|\{\{(?:(?!\{\{).)*?\}\}", re.S)
_CALL = re.compile(rf"(?<![\w.])(_|n?p?gettext)\(\s*({_QUOTED})\s*(?=[,)])(?:,\s*({_QUOTED}))?")


class Message(NamedTuple):
    line: int
    context: str | None
    text: str
    plural: bool = False


def loosely(text: str) -> str:
    """Template engines differ, by their settings, in what they trim and escape."""
    return " ".join(text.replace("%%", "%").split())


def in_python(tree: ast.Module) -> Iterator[Message]:
    nodes = list(ast.walk(tree))
    aliases = {n.asname: n.name for n in nodes if isinstance(n, ast.alias) and n.asname}
    for node in nodes:
        if isinstance(node, ast.Call):
            name = last_name(node.func)
            yield from _called(node.lineno, aliases.get(name, name), [*map(string, node.args)])


def _called(line: int, function: str, arguments: list[str | None]) -> Iterator[Message]:
    if kind := _FUNCTION.fullmatch(function):
        first, second = [*arguments, None, None][:2]
        context, text = (first, second) if kind["context"] else (None, first)
        if text and (context or not kind["context"]):
            yield Message(line, context, text, bool(kind["plural"]))


def in_template(source: str) -> Iterator[Message]:
    line, end, ignored_until = 1, 0, ""
    block: Message | None = None
    for token in _TOKEN.finditer(source):
        before, inside = source[end : token.start()], token[0][2:-2].strip("-+").strip()
        here = line + before.count("\n")
        line, end = here + token[0].count("\n"), token.end()
        tag = "".join(inside.split()[:1]) if token[0].startswith("{%") else ""
        if ignored_until or token[0].startswith("{#"):
            ignored_until = "" if tag == ignored_until else ignored_until
        elif tag in ("comment", "verbatim", "raw"):
            ignored_until = f"end{tag}"
        elif block:
            if not block.plural:
                text = block.text + before + ("" if tag else f"%({inside})s")
                block = block._replace(text=text, plural=tag.startswith("plural"))
            if tag.startswith("end"):
                yield from [block] if block.text.strip() else []
                block = None
        else:
            for function, *arguments in _CALL.findall(inside):
                yield from _called(here, function, [*map(_unquoted, arguments)])
            if tag in ("trans", "translate", "blocktrans", "blocktranslate"):
                named = re.search(rf"\scontext\s+({_QUOTED})", inside)
                first = re.match(rf"\w+\s+({_QUOTED})", inside)
                context, literal = named and _unquoted(named[1]), first and _unquoted(first[1])
                if tag.startswith("block"):
                    block = Message(here, context, "")
                elif tag == "trans" and "endtrans" in source and "{% load" not in source:
                    block = Message(here, literal, "")  # Jinja's, whose string is the context.
                elif literal:
                    yield Message(here, context, literal)


def _unquoted(quoted: str) -> str:
    return re.sub(r"""\\([\\"'n])""", lambda found: found[1].replace("n", "\n"), quoted[1:-1])
