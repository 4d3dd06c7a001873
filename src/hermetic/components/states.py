"""A component's `<name>.states.toml`, read and checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from hermetic import instants
from hermetic.components import stubs
from hermetic.components.stubs import Stub
from hermetic.errors import HermeticError, nearest, unparsed
from hermetic.tables import DEEPEST, Table, parse

VERSION = 1
SUFFIX = ".states.toml"
THEMES = ("light", "dark")
MOST_BYTES, MOST_STATES, MOST_PIXELS, MOST_TIMERS = 2**20, 200, 4096, 60_000
EXAMPLE = f'version = {VERSION}\n[[states]]\nslug = "default"\ncontext = {{}}'

_SLUG = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_SHARED = ("context", "stubs", "themes", "viewport", "zone", "instant", "timers", "expected_errors")
_INVALID, _CLOCK = "X_TEST_ISLAND_STATES_INVALID", "X_TEST_ISLAND_STATE_CLOCK_INVALID"
_zones = cache(lambda: available_timezones() - {"Factory", "localtime"} | {"UTC"})


@dataclass(frozen=True)
class State:
    """One state of a component, as its file declares it."""

    component: str
    template: Path = field(repr=False)
    slug: str = ""
    title: str = field(default="", repr=False)
    note: str = field(default="", repr=False)
    context: dict[str, Any] = field(default_factory=dict, repr=False)
    stubs: tuple[Stub, ...] = field(default=(), repr=False)
    themes: tuple[str, ...] = field(default=THEMES, repr=False)
    viewport: tuple[int, int] = field(default=(1280, 800), repr=False)
    zone: str = field(default="UTC", repr=False)
    instant: datetime | None = field(default=None, repr=False)
    """None is the sandbox's own."""
    timers: int = field(default=500, repr=False)
    """The milliseconds of the page's timers that are run before it counts as mounted."""
    expected_errors: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return f"{self.component}/{self.slug}"


class _Table(Table):
    def invalid(self, key: str, problem: str, fix: str, code: str = _INVALID) -> HermeticError:
        return HermeticError(code, f"{self.name}{key} {problem}", fix, at=str(self.path))


def read(path: Path, component: str, template: Path) -> list[State]:
    __tracebackhide__ = True
    top = _Table(path, "", _parse(path))
    version = top.content.get("version")
    if type(version) is not int or version != VERSION:
        problem = "is missing" if version is None else f"is {version!r}, which is not known here"
        raise top.invalid("version", problem, f"start the file with version = {VERSION}")
    top.only("version", "states", *_SHARED)
    shared, entries = _over(State(component, template), top), _tables(top, "states")
    if not entries:
        raise top.invalid("states", "is empty", f"write\n{EXAMPLE}", "X_TEST_ISLAND_STATES_EMPTY")
    found: dict[str, State] = {}
    for entry in entries:
        entry.only("slug", "title", "note", *_SHARED)
        slug = _slug(entry)
        if slug in found:
            code = "X_TEST_ISLAND_STATE_DUPLICATE"
            raise entry.invalid("slug", f'is "{slug}" again', "give each state its own", code)
        table = _Table(path, f'state "{slug}": ', entry.content)
        title = table.text("title") or slug.replace("-", " ").capitalize()
        named = replace(shared, slug=slug, title=title, note=table.get("note", str) or "")
        found[slug] = _over(named, table)
    return list(found.values())


def _parse(path: Path) -> dict[str, Any]:
    fix = "correct it there, and save it as UTF-8"
    try:
        if path.stat().st_size > MOST_BYTES:
            problem, fix = f"is over {MOST_BYTES:,} bytes", "shorten its contexts and stubs"
        else:
            parsed = parse(path.read_text(encoding="utf-8-sig"))
            for _ in _leaves(parsed):
                pass
            return parsed
    except RecursionError:
        problem, fix = f"nests deeper than {DEEPEST} levels", "flatten it"
    except UnicodeDecodeError:
        problem = "is not UTF-8"
    except OSError as error:
        problem, fix = f"cannot be read: {error.strerror}", "check its permissions"
    except ValueError as error:
        problem = f"is not valid TOML: {unparsed(path, error)}"
    raise HermeticError(_INVALID, f"{path.name} {problem}", fix, at=str(path))


def _leaves(content: object, depth: int = 0) -> Iterator[object]:
    if depth > DEEPEST:
        raise RecursionError
    if isinstance(content, dict | list):
        for each in content.values() if isinstance(content, dict) else content:
            yield from _leaves(each, depth + 1)
    else:
        yield content


def _tables(table: _Table, key: str) -> list[_Table]:
    found = table.content.get(key, [])
    if not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
        heading = f"states.{key}" if table.name else key
        raise table.invalid(key, "must be an array of tables", f"head each with [[{heading}]]")
    if len(found) > MOST_STATES:
        raise table.invalid(key, f"has more than {MOST_STATES}", "split the component")
    return [_Table(table.path, f"{table.name}{key}[{n}].", t) for n, t in enumerate(found, 1)]


def _slug(table: _Table) -> str:
    slug = table.content.get("slug")
    if isinstance(slug, str) and len(slug) <= 60 and _SLUG.fullmatch(slug):
        return slug
    words = re.findall(r"[a-z0-9]+", str(slug or table.content.get("title", ""))[:60].lower())
    problem = f"is {slug!r:.80}, and not up to 60 of a-z and 0-9 with single hyphens between"
    fix = f'write slug = "{"-".join(words) or "default"}"'
    code = "X_TEST_ISLAND_STATE_ID_INVALID"
    raise table.invalid("slug", "is missing" if slug is None else problem, fix, code)


def _over(base: State, table: _Table) -> State:
    """What the table says, over what the top of the file said."""
    context = table.get("context", dict) or {}
    for leaf in _leaves(context):
        if isinstance(leaf, datetime) and leaf.tzinfo is None:
            problem = f"holds {leaf.isoformat()}, which has no offset"
            raise table.invalid("context", problem, f"write {leaf.isoformat()}Z", _CLOCK)
    return replace(
        base,
        context=base.context | context,
        stubs=(*map(stubs.read, _tables(table, "stubs")), *base.stubs),
        themes=_themes(table) or base.themes,
        viewport=_viewport(table, *base.viewport),
        zone=_zone(table) or base.zone,
        instant=_instant(table) or base.instant,
        timers=_timers(table, base.timers),
        expected_errors=base.expected_errors + table.strings("expected_errors"),
    )


def _themes(table: _Table) -> tuple[str, ...]:
    themes = tuple(dict.fromkeys(table.strings("themes")))
    if "themes" in table.content and not (themes and set(themes) <= set(THEMES)):
        fix = 'write themes = ["light"], ["dark"] or ["light", "dark"]'
        raise table.invalid("themes", f"cannot be {list(themes)!r:.80}", fix)
    return themes


def _viewport(table: _Table, width: int, height: int) -> tuple[int, int]:
    given = table.content.get("viewport", {})
    if isinstance(given, dict) and given.keys() <= {"width", "height"}:
        size = given.get("width", width), given.get("height", height)
        if all(type(side) is int and 100 <= side <= MOST_PIXELS for side in size):
            return size
    problem = f"must be a width and a height, from 100 to {MOST_PIXELS}"
    raise table.invalid("viewport", problem, "write viewport = { width = 390, height = 844 }")


def _zone(table: _Table) -> str | None:
    zone = table.get("zone", str)
    if zone is not None and zone not in _zones():
        fix = f'did you mean "{nearest(zone[:80], sorted(_zones()))}"?'
        raise table.invalid("zone", f"is {zone!r:.80}, which is no IANA zone", fix, _CLOCK)
    return zone


def _instant(table: _Table) -> datetime | None:
    if "instant" not in table.content:
        return None
    try:
        return instants.as_datetime(instants.instant(table.content["instant"]))
    except HermeticError as error:
        fix = 'write instant = "2030-01-07T09:00:00Z"'
        raise table.invalid("instant:", error.cause, fix, _CLOCK) from None


def _timers(table: _Table, otherwise: int) -> int:
    try:
        timers = instants.duration(table.content.get("timers", f"{otherwise}ms")) // 1000
    except HermeticError:
        timers = MOST_TIMERS + 1
    if timers > MOST_TIMERS:
        raise table.invalid("timers", "must be a duration of up to 1m", 'write timers = "3s"')
    return timers
