"""Join what an app's documents say of each operation to what its URL map knows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from hermetic.api import openapi
from hermetic.api.frameworks import PLACEHOLDER, Route, key
from hermetic.api.operations import Body, Operation
from hermetic.api.wire import MULTIPART, is_json


def operations(
    documents: list[dict[str, Any]], routes: Iterable[Route], only: str | None = None
) -> list[Operation]:
    """The documented ones, and then the other routes. Of those, an app that has a document gives
    only its own views, and not a library's pages. `only` is one operation's key."""
    known: dict[str, Route] = {}
    for route in routes:
        known.setdefault(key(route.method, route.path), route)  # The first one answers.
    found: dict[str, Operation] = {}
    for document in documents:
        for given, prefix in openapi.with_prefixes(document):
            # A server's path may be the app's own, or that of a proxy in front of it.
            paths = (given.path, given.path.removeprefix(prefix))
            path = next((path for path in paths if key(given.method, path) in known), given.path)
            name = key(given.method, path)
            if only in (None, name) and name not in found:
                operation = replace(given, path=path)
                found[name] = _joined(operation, known[name].read()) if name in known else operation
    for name, route in known.items():
        if only in (None, name) and name not in found and (route.own or not documents):
            found[name] = route.read()
    return list(found.values())


def merged(documents: list[dict[str, Any]]) -> dict[str, Any] | None:
    """One document for all. Of two entries with one name, it has the first."""
    if len(documents) < 2:
        return documents[0] if documents else None
    paths: dict[str, Any] = {}
    components: dict[str, dict[str, Any]] = {}
    for document in documents:
        paths = document.get("paths", {}) | paths
        for kind, named in document.get("components", {}).items():
            components[kind] = named | components.get(kind, {})
    return documents[0] | {"paths": paths, "components": components}


def _joined(operation: Operation, route: Operation) -> Operation:
    names = dict(zip(*(PLACEHOLDER.findall(each.path) for each in (route, operation)), strict=True))
    fields = {names.get(name, name): column for name, column in route.handler.fields.items()}
    body = _with_files(operation.body, route.body.schema) if operation.body and route.body else None
    handler = replace(route.handler, fields=fields)
    return replace(operation, handler=handler, body=body or operation.body)


def _with_files(body: Body, declared: Mapping[str, Any]) -> Body | None:
    """A document with one schema for requests and answers calls an upload a URL."""
    properties = body.schema.get("properties", {})
    files = {
        name: schema
        for name, schema in declared["properties"].items()
        if schema.get("format") == "binary" and name in properties
    }
    needed = files.keys() & set(body.schema.get("required", ()))
    if not files or (is_json(body.media_type) and not needed):
        return None
    return Body(MULTIPART, {**body.schema, "properties": properties | files}, body.required)
