"""The operations of an OpenAPI 3.0 or 3.1 document."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from hermetic.api.dialects import Schemas, followed
from hermetic.api.documents import invalid
from hermetic.api.frameworks import CONVERTERS, METHODS, PLACEHOLDER
from hermetic.api.operations import Body, Operation, Parameter, Schema
from hermetic.api.wire import FORM, JSON, MULTIPART, is_json

_PLACES = ("path", "query", "header", "cookie")
_SEPARATORS = {"form": ",", "simple": ",", "spaceDelimited": " ", "pipeDelimited": "|"}
_IGNORED_HEADERS = ("accept", "content-type", "authorization")  # As the specification asks.


def operations(document: Mapping[str, Any]) -> list[Operation]:
    """In the document's order, each under its first server's path. HEAD and OPTIONS are left out."""
    __tracebackhide__ = True
    return [operation for operation, _ in with_prefixes(document)]


def with_prefixes(document: Mapping[str, Any]) -> Iterator[tuple[Operation, str]]:
    """Each with the start of its path that came from a server."""
    __tracebackhide__ = True
    reader, where = _Reader(document), "paths"
    try:
        for where, given in (document.get("paths") or {}).items():
            item = followed(document, given) if where.startswith("/") else {}
            for method in (name for name in item if name.upper() in METHODS):
                prefix = _prefix(item[method], item, document)
                yield reader.operation(method, prefix + where, item), prefix
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"is malformed under {where}: {type(error).__name__}: {error}"
        raise invalid(problem, "correct it there; an OpenAPI linter names the key") from None


def _prefix(*owners: Mapping[str, Any]) -> str:
    servers = (owner["servers"][0] for owner in owners if owner.get("servers"))
    server: Any = next(servers, {"url": ""})
    variables = server.get("variables", {})
    url = PLACEHOLDER.sub(lambda name: str(variables[name[1]]["default"]), server["url"])
    return f"/{urlsplit(url).path.strip('./')}".rstrip("/")


class _Reader:
    def __init__(self, document: Mapping[str, Any]) -> None:
        self._document = document
        self._input, self._output = Schemas(document, "readOnly"), Schemas(document, "writeOnly")

    def operation(self, method: str, path: str, item: Mapping[str, Any]) -> Operation:
        entry = item[method]
        names = PLACEHOLDER.findall(path)
        parameters = {("path", n): Parameter(n, "path", CONVERTERS["str"], True) for n in names}
        for given in (*item.get("parameters", ()), *entry.get("parameters", ())):
            made = self._parameter(followed(self._document, given))
            ignored = made.place == "header" and made.name.lower() in _IGNORED_HEADERS
            if (
                made.place in _PLACES
                and not ignored
                and (made.place != "path" or made.name in names)
            ):
                parameters[made.place, made.name] = made
        responses = {
            str(status).replace("x", "X"): self._answer(followed(self._document, answer))
            for status, answer in entry.get("responses", {}).items()
            if not str(status).startswith("x-")
        }
        body = self._body(followed(self._document, entry.get("requestBody", {})))
        identifier = entry.get("operationId")
        return Operation(method.upper(), path, (*parameters.values(),), body, responses, identifier)

    def _parameter(self, given: Mapping[str, Any]) -> Parameter:
        place = given["in"]
        holder = next(iter(given.get("content", {}).values()), given)
        style = given.get("style", "form" if place in ("query", "cookie") else "simple")
        separator = None if given.get("explode", style == "form") else _SEPARATORS.get(style)
        required = place == "path" or bool(given.get("required"))
        schema = self._input.standalone(holder.get("schema", {}))
        return Parameter(given["name"], place, schema, required, separator, style == "deepObject")

    def _body(self, given: Mapping[str, Any]) -> Body | None:
        content = given.get("content")
        if not content:
            return None

        def body(kind: str) -> Body:
            schema = self._input.standalone(content[kind].get("schema", {}))
            return Body(JSON if "*" in kind else kind, schema, bool(given.get("required")))

        if MULTIPART in content and any(map(_is_file, _properties(body(MULTIPART).schema))):
            return body(MULTIPART)
        return body(min(content, key=lambda kind: (not is_json(kind), kind != FORM)))

    def _answer(self, given: Mapping[str, Any]) -> Schema | None:
        for kind, content in (given.get("content") or {}).items():
            if is_json(kind) and "schema" in content:
                return self._output.standalone(content["schema"])
        return None


def _properties(schema: Schema) -> list[Any]:
    return list(schema.get("properties", {}).values())


def _is_file(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    parts = [schema.get("items"), *schema.get("anyOf", ())]
    return schema.get("format") == "binary" or any(map(_is_file, parts))
