"""A call that got through, as the expression that makes it."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from hermetic.api import uploads, wire
from hermetic.api.frameworks import PLACEHOLDER
from hermetic.api.operations import Call, Operation
from hermetic.database.rows import Row
from hermetic.exercise import recipes
from hermetic.exercise.recipes import Bound, Place, Recipe
from hermetic.scaffolds import source
from hermetic.scaffolds.source import Code

_VERBS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def symbolic(
    call: Call,
    plain: Call,
    recipe: Recipe,
    row: Callable[[Bound], tuple[str, Row]],
    *,
    is_job: bool,
) -> Call:
    """With a row's column wherever one was bound. `plain` is the call before any override."""

    def refer(place: Place, leaf: Any) -> Any:
        bound = recipe.at(place)
        if not isinstance(bound, Bound) or leaf != recipes.read(recipes.parts(plain), place):
            return leaf
        name, stored = row(bound)
        code = source.column(name, bound.column)
        as_text = (bound.form == "text" or is_job) and isinstance(leaf, str)
        as_text &= not isinstance(stored[bound.column], str)
        return Code(f"str({code})") if as_text and place[0] == "body" else code

    return Call(**recipes.mapped(recipes.parts(call), refer))


def url(operation: Operation, call: Call) -> Code:
    parts: list[str] = []
    for at, piece in enumerate(PLACEHOLDER.split(operation.path)):
        content: Any = call.path.get(piece) if at % 2 else piece
        is_ready = isinstance(content, Code) or not at % 2
        parts.append(content if is_ready else quote(wire.text(content), ""))
    return source.joined(parts)


def options(operation: Operation, call: Call) -> dict[str, Any]:
    joins = {each.name: each.separator for each in operation.parameters}
    query = {
        name: separator.join(map(wire.text, content))
        if isinstance(content, list) and (separator := joins.get(name))
        else content
        for name, content in call.query.items()
    }
    given: dict[str, Any] = {"params": query, "headers": dict(call.header), "cookies": call.cookie}
    given = {name: content for name, content in given.items() if content}
    kind = operation.body.media_type if operation.body else wire.JSON
    if call.body is None:
        return given
    if kind == wire.JSON:
        return given | {"json": call.body}
    if kind.startswith((wire.FORM, wire.MULTIPART)) and isinstance(call.body, dict):
        fields = [pair for pair in wire.pairs(call.body) if pair[1] is not None]
        files = [(name, uploads.named(to)) for name, to in fields if isinstance(to, bytes)]
        data = {k: to for k, to in call.body.items() if k in dict(fields) and k not in dict(files)}
        return given | {"data": data} | ({"files": files} if files else {})
    given["headers"] = {**call.header, "Content-Type": kind}
    return given | {"json" if wire.is_json(kind) else "content": call.body}


def request(client: str, operation: Operation, call: Call) -> Code:
    address, given = url(operation, call), options(operation, call)
    if operation.method in _VERBS:
        return source.call(f"{client}.{operation.method.lower()}", address, **given)
    return source.call(f"{client}.request", operation.method, address, **given)
