"""[tool.hermetic.components], and the components in its folders."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hermetic.api.declaration import fits
from hermetic.components import states
from hermetic.components.states import State
from hermetic.config import Config
from hermetic.errors import HermeticError, nearest

_TEMPLATE = re.compile(r"(.+?)(\.(html?|djhtml|jinja2?|j2))+", re.I)
_STATES = re.compile(rf"(.+){re.escape(states.SUFFIX)}", re.I)
_FOLDERS = 'write folders = ["shop/templates/shop/components"] under [tool.hermetic.components]'


@dataclass(frozen=True)
class Component:
    name: str
    stem: Path
    """Its files' path without their suffixes."""
    templates: list[Path]
    files: list[Path]

    @cached_property
    def states(self) -> list[State]:
        __tracebackhide__ = True
        code, at = "X_TEST_ISLAND_STATES_MISSING_FILE", str([*self.templates, *self.files][0])
        if not self.templates:
            fix = f"add {self.stem.name}.html beside it, or remove it"
            raise HermeticError(code, f"{self.files[0].name} has no template", fix, at=at)
        if not self.files:
            fix = f"in {self.stem.name}{states.SUFFIX} beside it, write\n{states.EXAMPLE}"
            raise HermeticError(code, f"the component {self.name} declares no states", fix, at=at)
        for paths in (self.templates, self.files):
            if len(paths) > 1:
                cause = f"{' and '.join(path.name for path in paths)} are both {self.name}"
                raise HermeticError("X_TEST_ISLAND_STATES_AMBIGUOUS", cause, "rename one", at=at)
        return states.read(self.files[0], self.name, self.templates[0])

    def state(self, slug: str | None) -> State:
        """The first, if none is named."""
        __tracebackhide__ = True
        known = {state.slug: state for state in self.states}
        if slug is not None and slug not in known:
            fix = f'did you mean "{nearest(str(slug), known)}"? Declared: {", ".join(known)}'
            cause = f"{self.name} has no state {slug!r}"
            raise HermeticError("X_TEST_ISLAND_STATE_UNKNOWN", cause, fix, at=str(self.files[0]))
        return known[slug] if slug else self.states[0]


class Library:
    def __init__(self, config: Config) -> None:
        __tracebackhide__ = True
        self.root = config.root
        self._table = table = config.top.table("components")
        table.only("folders", "exempt", "shell", "styles", "scripts", "routes")
        self.folders = [self.root / folder for folder in table.strings("folders")]
        for folder, given in zip(self.folders, table.strings("folders"), strict=True):
            if not (folder.is_dir() and folder.is_relative_to(self.root)) or ".." in folder.parts:
                problem = f'holds "{given}", which is no folder of the project'
                raise table.invalid("folders", problem, _FOLDERS)
        self._exempt = table.reasons("exempt")
        self.shell = table.text("shell")
        self.styles, self.scripts = self._assets("styles"), self._assets("scripts")
        self.routes = table.strings("routes")
        if not all(route.startswith("/") for route in self.routes):
            raise table.invalid("routes", "must hold paths", 'write routes = ["/", "/pricing/"]')

    def _assets(self, key: str) -> list[str | Path]:
        """Addresses as they are, and the project's files as paths."""
        found: list[str | Path] = []
        for given in self._table.strings(key):
            if given.startswith(("/", "http://", "https://")):
                found.append(given)
            elif (self.root / given).is_file():
                found.append(self.root / given)
            else:
                fix = 'name a file of the project, or an address such as "/static/app.js"'
                raise self._table.invalid(key, f'holds "{given}", which is no file', fix)
        return found

    @cached_property
    def components(self) -> list[Component]:
        """Each is named by its path in its folder, or in the project if two would be alike."""
        found: dict[Path, tuple[str, list[Path], list[Path]]] = {}
        for folder in self.folders:
            for path in sorted(folder.rglob("*")):
                kind = _STATES.fullmatch(path.name) or _TEMPLATE.fullmatch(path.name)
                if kind and self._counts(path, folder):
                    stem = path.with_name(kind[1])
                    name = stem.relative_to(folder).as_posix()
                    _, templates, files = found.setdefault(stem, (name, [], []))
                    if path not in (paths := files if kind.re is _STATES else templates):
                        paths.append(path)
        uses = Counter(name.lower() for name, _, _ in found.values())
        return [
            Component(name if uses[name.lower()] == 1 else self._relative(stem), stem, *paths)
            for stem, (name, *paths) in found.items()
        ]

    def _counts(self, path: Path, folder: Path) -> bool:
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        exempt = any(fits(self._relative(path), pattern) for pattern in self._exempt)
        return path.is_file() and not hidden and not exempt

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def every(self) -> list[Component]:
        __tracebackhide__ = True
        if not self.components:
            cause = "the folders hold no component" if self.folders else "no folder is configured"
            raise HermeticError("X_TEST_ISLAND_STATES_EMPTY", cause, _FOLDERS)
        return self.components

    def find(self, name: str) -> Component:
        """By its name, or by the end of its path."""
        __tracebackhide__ = True
        suffixed = _STATES.fullmatch(name) or _TEMPLATE.fullmatch(name)
        end = "/" + (suffixed[1] if suffixed else name).removeprefix("./").lstrip("/")
        found = [each for each in self.every() if each.name == name]
        found = found or [each for each in self.components if each.stem.as_posix().endswith(end)]
        if len(found) > 1:
            fix = f"write one of {', '.join(each.name for each in found)}"
            cause = f"{name!r} fits {len(found)} components"
            raise HermeticError("X_TEST_ISLAND_STATES_AMBIGUOUS", cause, fix)
        if not found:
            fix = f'did you mean "{nearest(name, (each.name for each in self.components))}"?'
            raise HermeticError("X_TEST_ISLAND_STATES_UNKNOWN", f"no component is {name!r}", fix)
        return found[0]

    def problems(self) -> list[HermeticError]:
        """The first fault of each component's states."""
        found = []
        for component in self.every():
            try:
                component.state(None)
            except HermeticError as error:
                found.append(error)
        return found
