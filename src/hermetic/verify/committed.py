"""The files that describe the app and are committed with it: what is stale, and how to renew it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hermetic.api import documents
from hermetic.config import Config
from hermetic.errors import HermeticError
from hermetic.verify.step import Facts

LISTING = "hermetic.manifest.json"
VERSION = 1
_MOST_NAMED = 8


def wanted(config: Config, inventory: Facts) -> dict[str, Facts]:
    """Each file's content, by its name."""
    listing = {"version": VERSION} | {key: inventory[key] for key in ("operations", "jobs")}
    if config.openapi and inventory["document"]:
        return {config.openapi: inventory["document"], LISTING: listing}
    return {LISTING: listing}


def document(config: Config) -> Facts | None:
    if config.openapi and (config.root / config.openapi).exists():
        return documents.read(config.root / config.openapi)
    return None


def stale(config: Config, name: str, content: Facts) -> HermeticError | None:
    """Layout and the order of keys do not count."""
    found = _listing(config.root / name) if name == LISTING else document(config)
    if found == content:
        return None
    cause = f"{name} is missing, or cannot be read"
    if found is not None:
        places = list(_differences(found, content, ""))
        more = [f"and {len(places) - _MOST_NAMED} more"] if places[_MOST_NAMED:] else []
        cause = "\n".join([f"{name} differs from the app:", *places[:_MOST_NAMED], *more])
    return HermeticError("X_MANIFEST_STALE", cause, "hermetic manifest", at=name)


def _listing(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.stat().st_size <= documents.LARGEST else None
    except (OSError, ValueError, RecursionError):
        return None


def _differences(old: Any, new: Any, place: str) -> Iterator[str]:
    if old == new:
        return
    if place in (" operations", " jobs") and isinstance(old, list):
        old, new = dict.fromkeys(map(str, old)), dict.fromkeys(new)
    if not isinstance(old, Mapping) or not isinstance(new, Mapping) or old == new:
        yield f"changed:{place}"
        return
    for key in {**old, **new}:
        if key in old and key in new:
            yield from _differences(old[key], new[key], f"{place} {key}")
        else:
            yield f"{'gone' if key in old else 'new'}:{place} {key}"


def text(name: str, content: Facts) -> bytes:
    if name.lower().endswith((".yaml", ".yml")):
        return documents.as_yaml(content)
    return f"{json.dumps(content, indent=2, ensure_ascii=False)}\n".encode()
