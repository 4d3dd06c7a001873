"""Put global state back when a test or fixture ends, and name the one that left it dirty."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from hermetic.determinism import registries, watchers
from hermetic.determinism.watchers import MISSING, Cache, Leak, State, Watcher
from hermetic.errors import HermeticError
from hermetic.scope import Scope

_MOST_LISTED = 10

States = dict[Watcher, State]
Changes = dict[tuple[Watcher, Any], tuple[Any, Any]]


@dataclass
class _Visit:
    """One stretch of time in a scope: a test, or a fixture's setup or teardown."""

    scope: Scope
    before: States
    by_imports: dict[tuple[Watcher, Any], Any] = field(default_factory=dict)


class LeakGuard:
    def __init__(self, root: Path, tolerated: Sequence[str]) -> None:
        self._tolerated = tolerated
        self._environment = watchers.Environment()
        # Patches come first, since stopping one may mend the others.
        self.watchers: list[Watcher] = [
            *(watchers.Patches(), watchers.Travels(), watchers.Freezes(), self._environment),
            *(watchers.WorkingDirectory(), watchers.ImportPath(root), watchers.Modules()),
        ]
        self._registries: dict[str, watchers.Registry] = {}
        self._visits: list[_Visit] = []
        self._standing: dict[Scope, Changes] = {}
        self._fresh = False

    def close(self) -> None:
        self._environment.close()

    def enter(self, scope: Scope) -> None:
        for name, container in registries.declared.items():
            if name not in self._registries or self._registries[name].container is not container:
                self._registries[name] = watchers.Registry(name, container)
        fresh, self._fresh = self._fresh, False
        everything = [*self.watchers, *self._registries.values()]
        if scope.width == "block":
            everything = [watcher for watcher in everything if isinstance(watcher, Cache)]
        before = {watcher: watcher.glance() if fresh else watcher.read() for watcher in everything}
        self._visits.append(_Visit(scope, before))

    def pause(self, scope: Scope) -> None:
        if visit := self._end(scope):
            changes: Changes = {}
            self._include_late(visit)
            for watcher in visit.before:
                changes |= self._changes(visit, watcher)
            self._standing[scope] = changes
            self._pass_on(visit)

    def leave(self, scope: Scope, heir: Scope | None) -> list[HermeticError]:
        """If the scope's rows go to an `heir`, so do its caches."""
        visit = self._end(scope)
        if visit is None:
            return []
        self._include_late(visit)
        standing = self._standing.pop(scope, None)
        leaks = []
        # What a session fixture leaves can reach no test.
        for watcher in visit.before if scope.width != "session" else ():
            changes = self._changes(visit, watcher)
            if standing:
                changes = _still_standing(watcher, standing, changes)
            if heir and isinstance(watcher, Cache):
                kept = self._standing.setdefault(heir, {})
                kept |= {key: (kept.get(key, pair)[0], pair[1]) for key, pair in changes.items()}
                continue
            for (_, key), (old, new) in changes.items():
                verdict = watcher.judge(key, old, new)
                if isinstance(verdict, Leak):
                    if any(fnmatchcase(verdict.name, name) for name in self._tolerated):
                        continue
                    leaks.append(verdict)
                if verdict:
                    watcher.mend(key, old, visit.before[watcher])
            if changes:
                watcher.read()
        self._pass_on(visit)
        self._fresh = not self._visits and scope.width != "session"
        return [_error(scope, leaks)] if leaks else []

    def _end(self, scope: Scope) -> _Visit | None:
        """Also those of checkpoints that were entered within it and never left."""
        while any(visit.scope is scope for visit in self._visits):
            if (visit := self._visits.pop()).scope is scope:
                return visit
        return None

    def _include_late(self, visit: _Visit) -> None:
        """A cache whose library was loaded meanwhile began empty."""
        for watcher in self.watchers:
            if watcher not in visit.before and isinstance(watcher, Cache):
                visit.before[watcher] = {}

    @staticmethod
    def _changes(visit: _Visit, watcher: Watcher) -> Changes:
        before, after = visit.before[watcher], watcher.read()
        changes: Changes = {}
        for key in watcher.differences(before, after):
            old = visit.by_imports.get((watcher, key), before.get(key, MISSING))
            if not _is(watcher, after, key, old):
                changes[watcher, key] = old, after.get(key, MISSING)
        return changes

    def _pass_on(self, ended: _Visit) -> None:
        """What a fixture did is no doing of the scopes that it interrupted."""
        for visit in self._visits:
            self._include_late(visit)
            for watcher, before in ended.before.items():
                after = watcher.read()
                if watcher in visit.before and (keys := watcher.differences(before, after)):
                    state = visit.before[watcher] = visit.before[watcher].copy()
                    for key in keys:
                        state[key] = after.get(key, MISSING)
                        if state[key] is MISSING:
                            del state[key]

    @contextmanager
    def importing(self) -> Iterator[None]:
        """What a module does when it is first imported is done for good, and by no test."""
        visits = self._visits[:]
        watched = {watcher for visit in visits for watcher in visit.before}
        states = {watcher: watcher.read() for watcher in watched if not isinstance(watcher, Cache)}
        yield
        for watcher, before in states.items():
            after = watcher.read()
            for key in watcher.differences(before, after):
                for visit in visits:
                    visit.by_imports[watcher, key] = after.get(key, MISSING)


def _is(watcher: Watcher, state: State, key: Any, value: Any) -> bool:
    return watcher.same(state, {} if value is MISSING else {key: value}, key)


def _still_standing(watcher: Watcher, by_setup: Changes, by_teardown: Changes) -> Changes:
    """What a fixture's two halves changed between them, and no one else has changed since."""
    now, changes = watcher.read(), {}
    for entry, (old, new) in (by_setup | by_teardown).items():
        old = by_setup.get(entry, (old,))[0]
        key = entry[1]
        if entry[0] is watcher and _is(watcher, now, key, new) and not _is(watcher, now, key, old):
            changes[entry] = old, new
    return changes


def _error(scope: Scope, leaks: list[Leak]) -> HermeticError:
    listed = leaks[:_MOST_LISTED]
    lines = [leak.what for leak in listed] + (["and more"] if leaks != listed else [])
    cause = " ".join([scope.label, *lines]) if len(lines) == 1 else "\n".join([scope.label, *lines])
    fixes = dict.fromkeys(f"use {leak.fix}" for leak in listed)
    at = next((leak.at for leak in leaks if leak.at), None)
    meta: dict[str, object] = {"names": sorted({leak.name for leak in leaks})}
    return HermeticError("X_TEST_REGISTRY_LEAK", cause, "\n".join(fixes), at=at, meta=meta)
