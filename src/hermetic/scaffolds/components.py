"""A component's states, from the variables that its template reads, and their tests."""

import re
from datetime import UTC, datetime
from importlib.util import find_spec
from typing import Any

import tomlkit

from hermetic.components import states
from hermetic.components.library import Component, Library
from hermetic.errors import HermeticError
from hermetic.exercise import recipes, words
from hermetic.rendering import templates
from hermetic.rendering.document import Document
from hermetic.scaffolds import drafts, source
from hermetic.scaffolds.bench import Bench, noting
from hermetic.scaffolds.drafts import Draft
from hermetic.scaffolds.source import Module

_TAG = re.compile(r"\{\{-?([^{}]*?)-?\}\}|\{%-?\s*(\w+)([^%]*?)-?%\}")
_NOT_READ = re.compile(r"""'[^']*'|"[^"]*"|\|\s*\w+|\bis\s+(not\s+)?\w+|\w+\s*=(?!=)|\bas\s+\w+""")
_PATH = re.compile(r"(?<![\w.])[A-Za-z]\w*+(?>\.[A-Za-z]\w*+)*+(?!\s*\()")
_READING = ("", "if", "elif", "url", "with", "include")
_GIVEN = {
    *("and", "or", "not", "in", "if", "else", "with", "only", "true", "false", "none"),
    *("forloop", "loop", "request", "csrf_token", "perms", "config", "session", "g", "block"),
}
_NUMBER = re.compile(r"(^|_)(id|pk|count|total|cents|price|amount|quantity|stock|number|size|age)$")
_FLAG, _MOMENT = re.compile(r"^(is|has|can)_"), re.compile(r"(_at|_on|date)$")
_MOST_SHOWN, _LONGER = 3, 3


def scaffold(bench: Bench, name: str) -> list[Draft]:
    library = Library(bench.sandbox.config)
    known = {component.name: component for component in library.every()}
    try:
        chosen = [library.find(name)]
    except HermeticError:
        chosen = [known[each] for each in drafts.choose("component", name, known)]
    found = [Draft(each.name, f"component_{source.slug(each.name)}") for each in chosen]
    for component, draft in zip(chosen, found, strict=True):
        with noting(draft):
            _write(bench, component, draft)
    return found


def _write(bench: Bench, component: Component, draft: Draft) -> None:
    if component.files:
        contexts = {state.slug: state.context for state in component.states}
        draft.notes.append(f"its states are those of {component.files[0].name}")
    else:
        text = component.templates[0].read_text("utf-8-sig", errors="replace")
        contexts = {"usual": _context(text, 1), "long-text": _context(text, _LONGER)}
    engine = templates.of(bench.sandbox)
    template, module = (
        engine.name_of(component.templates[0]),
        Module(f"The component {draft.name}."),
    )
    visits = []
    for slug, context in contexts.items():
        with bench.trial():
            shown = Document(engine.render(template, context))
        texts = [to for _, to in recipes.leaves(context) if isinstance(to, str) and to.strip()]
        texts = [to for to in dict.fromkeys(texts) if to in shown.text][:_MOST_SHOWN]
        visits.append((slug, texts[:1]))
        if (
            not any(isinstance(to, datetime) for _, to in recipes.leaves(context))
            or not component.files
        ):
            lines = [f"shown = {source.call('render.template', template, _dated(context))}", ""]
            whole = [f"assert shown.text == {source.text(shown.text)}"]
            lines += [f"assert {source.text(to)} in shown.text" for to in texts] or whole
            module.test(f"it_renders_{source.slug(slug)}", lines)
    for slug, texts in visits if find_spec("playwright") else ():
        lines = [f"mounted = {source.call('mount', component.name, slug)}", ""]
        checks = [f"expect(mounted.host).to_contain_text({source.text(to)})" for to in texts]
        module.test(
            f"it_mounts_{source.slug(slug)}",
            lines + (checks or ["expect(mounted.host).to_be_attached()"]),
        )
    if not component.files:
        draft.beside[f"{component.stem}{states.SUFFIX}"] = _states(contexts)
    draft.text, draft.tests = str(module), module.tests


def _dated(context: Any) -> Any:
    now = source.Code("clock.now()")
    return recipes.mapped(context, lambda _, to: now if isinstance(to, datetime) else to)


def _context(template: str, times: int) -> dict[str, Any]:
    """Each list has one item, and each text is said `times` over."""
    context: dict[str, Any] = {}
    loops: dict[str, recipes.Place] = {}
    local: set[str] = set()

    def place(path: str) -> recipes.Place:
        first, *rest = path.split(".")
        return (*loops.get(first, (first,)), *rest)

    for shown, tag, arguments in _TAG.findall(re.sub(r"(?s)\{#.*?#\}", "", template)):
        wanted: list[recipes.Place] = []
        if looped := tag == "for" and re.match(r"\s*(\w+)\s+in\s+([\w.]+)", arguments):
            wanted = [(*place(looped[2]), 0)]
            loops[looped[1]] = wanted[0]
        elif tag in _READING:
            paths = _PATH.findall(_NOT_READ.sub(" ", shown or arguments))
            wanted = [place(p) for p in paths if p.partition(".")[0].lower() not in _GIVEN | local]
        local.update(re.findall(r"(\w+)\s*=(?!=)", arguments) if tag in ("set", "with") else ())
        for each in wanted:
            if not isinstance(recipes.read(context, each), dict | list):
                in_url = tag == "url" or "url_for" in shown
                context = recipes.written(
                    context, each, _value(recipes.name_of(each), 1 if in_url else times)
                )
    return context


def _value(name: str, times: int) -> Any:
    name = words.snake(name)
    if _NUMBER.search(name) or _FLAG.search(name):
        return 3 if _NUMBER.search(name) else True
    if _MOMENT.search(name):
        return datetime(2030, 1, 7, 9, tzinfo=UTC)
    if name.endswith(("slug", "code")):
        return "-".join(["sample"] * times)
    if form := words.form(name):
        return form.format("-".join(["sample"] * times))
    return " ".join([f"Sample {name.replace('_', ' ')}"] * times)


def _states(contexts: dict[str, dict[str, Any]]) -> str:
    lines = ["version = 1"]
    for slug, context in contexts.items():
        lines += ["", "[[states]]", f'slug = "{slug}"']
        lines += [
            f"context.{tomlkit.key(name).as_string()} = {_toml(to)}" for name, to in context.items()
        ]
    return "\n".join(lines) + "\n"


def _toml(content: Any) -> str:
    if isinstance(content, dict):
        pairs = (f"{tomlkit.key(name).as_string()} = {_toml(to)}" for name, to in content.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(content, list):
        return f"[{', '.join(map(_toml, content))}]"
    return str(tomlkit.item(content).as_string())
