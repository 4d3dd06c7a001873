"""What rendering needs of a template engine. Integrations lend one for each that they know."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from hermetic.api.app import App
from hermetic.api.wire import Message


class Engine(Protocol):
    def folders(self) -> Iterable[Path]:
        """Those that its templates' names start from."""

    def names(self) -> Iterable[str]: ...

    def has(self, name: str) -> bool:
        """Raises if the template is there and cannot be compiled."""

    def render(self, name: str, context: dict[str, Any], request: Message) -> str: ...


find: Callable[[App | None], list[Engine]]
"""The project's engines, in the order in which a name is looked for."""
watch: Callable[[], object] = list
"""Have the engines that are loaded report to `usage`."""
locate: Callable[[BaseException], str | None]
"""The file and line of the innermost template that an error passed through."""
static: Callable[[str, str], Path | None]
"""Takes a URL and the app's origin. Gives the file, if it is one that the app leaves to a server."""


@dataclass
class Use:
    """One template that the app rendered, with all that it drew in."""

    context: dict[str, Any] = field(default_factory=dict)
    templates: dict[str, None] = field(default_factory=dict)
    components: dict[str, None] = field(default_factory=dict)
    html: str = ""


class Usage:
    def __init__(self) -> None:
        self.uses: list[Use] = []
        self.current: Use | None = None

    def begin(self, name: str | None, context: Mapping[str, Any]) -> Use:
        """Of a template that is rendered inside no other."""
        self.uses.append(use := Use(dict(context)))
        self.current = use
        self.note(name, component=False)
        return use

    def note(self, name: str | None, *, component: bool) -> None:
        if self.current and name:
            self.current.templates[name] = None
            if component and name != next(iter(self.current.templates)):
                self.current.components[name] = None

    @contextmanager
    def rendering(self, name: str | None, context: Mapping[str, Any]) -> Iterator[Use]:
        if self.current:
            self.note(name, component=True)
            yield Use()
            return
        try:
            yield self.begin(name, context)
        finally:
            self.current = None

    def behind(self, html: str) -> Use:
        """The use that made this page, where the view also rendered a mail, say."""
        whole = [use for use in self.uses if use.html.strip() in html]
        return max(whole, key=lambda use: len(use.html)) if whole else [Use(), *self.uses][-1]


usage: ContextVar[Usage | None] = ContextVar("usage", default=None)


@contextmanager
def recording() -> Iterator[Usage]:
    watch()
    token = usage.set(made := Usage())
    try:
        yield made
    finally:
        usage.reset(token)


def names_in(folders: Iterable[Path]) -> Iterator[str]:
    for folder in folders:
        yield from (p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())
