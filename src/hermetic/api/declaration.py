"""What exercise.py declares: who acts, and what the app needs that cannot be found out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from hermetic import callsite, layout
from hermetic.config import Config
from hermetic.errors import HermeticError

T = TypeVar("T")
_FILE = "exercise.py"
_EXAMPLE = 'write exercise = hermetic.Exercise(tenants="orgs", actors="users", sign_in=...)'


@dataclass(frozen=True)
class Off:
    """Leaves an operation or job out."""

    reason: str

    def __post_init__(self) -> None:
        _expect(_is_text(self.reason), "Off", "needs a reason", 'Off("needs the search cluster")')


@dataclass(frozen=True, kw_only=True)
class Override:
    input: Callable[[dict[str, Any], Any], Mapping[str, Any]] | None = None
    """From what was drawn and bound, and the acting tenant's rows by table, the input to send."""
    actor: Mapping[str, Any] = field(default_factory=dict)
    """Columns to set on the actor's row, or as "table.column" on its membership."""
    headers: Mapping[str, str] | Callable[[Any], Mapping[str, str]] = field(default_factory=dict)
    cookies: Mapping[str, str] | Callable[[Any], Mapping[str, str]] = field(default_factory=dict)
    may_repeat: Mapping[str, str] = field(default_factory=dict)
    may_lose: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        holds = self.input is None or callable(self.input)
        _expect(holds, "input", "must be a function", "input=lambda drawn, rows: {**drawn}")
        _expect_names(self.actor, "actor", object, 'actor={"is_staff": True}')
        for name in ("headers", "cookies"):
            if not callable(given := getattr(self, name)):
                _expect_names(given, name, str, f'{name}={{"name": "text"}}')
        _expect_reasons(self, "may_repeat", "may_lose")


@dataclass(frozen=True, kw_only=True)
class Exercise:
    tenants: str | None = None
    """The table with one row for each tenant."""
    actors: str | None = None
    sign_in: Callable[[Any], Any] | None = None
    """From an actor's row, the headers to send. It may write rows, and may be async."""
    overrides: Mapping[str, Override | Off] = field(default_factory=dict)
    """By name, such as "POST /invites" or "job:reindex". A name may have *."""
    public: Mapping[str, str] = field(default_factory=dict)
    """The operations that answer anyone, each with the reason. A name may have *."""
    setup: Callable[[Any], object] | Sequence[Callable[[Any], object]] = ()
    """Called once with `network`."""
    factories: Mapping[str, Any] = field(default_factory=dict)
    skip: Mapping[str, str] = field(default_factory=dict)
    """Tables to leave empty, each with the reason."""
    shared: Mapping[str, str] = field(default_factory=dict)
    """Tables whose rows any tenant may read, each with the reason."""
    seq_scans: Mapping[str, str] = field(default_factory=dict)
    """Tables that are meant to be read whole, each with the reason."""
    keys: Mapping[str, str | Off] = field(default_factory=dict)
    """By "table.column", the table or column that it points at with no foreign key."""

    def __post_init__(self) -> None:
        for name, table in (("tenants", "orgs"), ("actors", "users")):
            holds = getattr(self, name) is None or _is_text(getattr(self, name))
            _expect(holds, name, "must be a table's name", f'{name}="{table}"')
        example = 'sign_in=lambda user: {"Authorization": ...}'
        holds = self.sign_in is None or callable(self.sign_in)
        _expect(holds, "sign_in", "must be a function", example)
        example = 'overrides={"POST /invites": hermetic.Override(...)}, or hermetic.Off("why")'
        _expect_names(self.overrides, "overrides", Override | Off, example)
        _expect_names(self.factories, "factories", object, 'factories={"users": UserFactory}')
        _expect_names(self.keys, "keys", str | Off, 'keys={"notes.org": "orgs.slug"}')
        steps = self.setup if isinstance(self.setup, list | tuple) else [self.setup]
        example = "setup=lambda network: network.mock(...)"
        _expect(all(map(callable, steps)), "setup", "must be a function or a list of them", example)
        _expect_reasons(self, "public", "skip", "shared", "seq_scans")

    def override(self, name: str) -> Override | Off:
        """That of the exact name, else of the first pattern that fits, else an empty one."""
        return _lookup(self.overrides, name) or Override()

    def is_public(self, name: str) -> bool:
        return _lookup(self.public, name) is not None


def load(config: Config) -> Exercise:
    """An empty one where the project has none."""
    __tracebackhide__ = True
    if not (config.exercise or (config.root / _FILE).is_file()):
        return Exercise()
    target = config.exercise or "exercise:exercise"
    try:
        found = layout.load(config.root, target, "exercise")
    except HermeticError as error:
        if error.code != "X_CONFIG_INVALID" or (raised := error.__context__) is None:
            raise
        at = f"{raised.filename}:{raised.lineno}" if isinstance(raised, SyntaxError) else error.at
        fix = "correct that line" if at else f"{_EXAMPLE} in {target.partition(':')[0]}.py"
        raise HermeticError("X_EXERCISE_INVALID", error.cause, fix, at=at) from None
    if not isinstance(found, Exercise):
        cause = f"{target} is of type {type(found).__name__}, not hermetic.Exercise"
        raise HermeticError("X_EXERCISE_INVALID", cause, _EXAMPLE)
    return found


def fits(name: str, pattern: str) -> bool:
    """Only * is special, since a path may hold ? and brackets."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))


def _lookup(entries: Mapping[str, T], name: str) -> T | None:
    fitting = (entry for pattern, entry in entries.items() if fits(name, pattern))
    return entries.get(name) or next(fitting, None)


def _is_text(given: object) -> bool:
    return isinstance(given, str) and bool(given.strip())


def _expect(holds: bool, name: str, problem: str, example: str) -> None:
    __tracebackhide__ = True
    if not holds:
        at = callsite.calling_line()
        raise HermeticError("X_EXERCISE_INVALID", f"{name} {problem}", f"write {example}", at=at)


def _expect_names(given: Any, name: str, kind: Any, example: str) -> None:
    holds = isinstance(given, Mapping) and all(map(_is_text, given))
    _expect(holds, name, "must be a dict whose keys are names", example)
    for key, entry in given.items():
        problem = f"cannot be of type {type(entry).__name__}"
        _expect(isinstance(entry, kind), f"{name}[{key!r}]", problem, example)


def _expect_reasons(owner: object, *names: str) -> None:
    for name in names:
        example = f'{name}={{"its name": "the reason"}}'
        _expect_names(given := getattr(owner, name), name, str, example)
        for key, reason in given.items():
            _expect(_is_text(reason), f"{name}[{key!r}]", "needs a reason", example)
