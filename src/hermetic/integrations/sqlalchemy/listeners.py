"""SQLAlchemy's event listeners on classes and long-lived engines, for the leak guard."""

import sys
from typing import Any

from hermetic import callsite
from hermetic.determinism.watchers import MISSING, ByIdentity, Leak, State, how
from hermetic.hooks import around
from hermetic.integrations import lasting
from hermetic.patching import when_imported


class Listeners(ByIdentity):
    def __init__(self, sqlalchemy: Any) -> None:
        self._event = event = sqlalchemy.event
        self._state: State = {}
        self._lasting = [lasting.instances(sqlalchemy.Engine)]
        when_imported(
            "sqlalchemy.orm.session",
            lambda module: self._lasting.append(lasting.instances(module.sessionmaker)),
        )
        self._listen, self._remove = event.listen, event.remove
        for module in (event, event.api):
            around(module, "listen")(self._listening)
            around(module, "remove")(self._removing)

    def _listening(
        self, listen: Any, target: Any, identifier: str, fn: Any, *args: Any, **keywords: Any
    ) -> None:
        __tracebackhide__ = True
        listen(target, identifier, fn, *args, **keywords)
        frame = sys._getframe(2)
        if frame.f_back and frame.f_code.co_name == "decorate":  # That of listens_for.
            frame = frame.f_back
        if callsite.is_library(frame.f_code.co_filename) or keywords.get("once"):
            return
        if isinstance(target, type):
            outlives_a_test = "<locals>" not in target.__qualname__
        else:
            outlives_a_test = any(target is each for known in self._lasting for each in known)
        if outlives_a_test:
            self._state = self._state | {
                (target, identifier, fn): (keywords, callsite.calling_line())
            }

    def _removing(self, remove: Any, target: Any, identifier: str, fn: Any) -> None:
        __tracebackhide__ = True
        remove(target, identifier, fn)
        gone = [key for key in self._state if key[0] is target and key[1:] == (identifier, fn)]
        self._state = {key: to for key, to in self._state.items() if key not in gone}

    def read(self) -> State:
        return self._state

    def same(self, before: State, after: State, key: Any) -> bool:
        return (key in before) == (key in after)

    def put(self, key: Any, value: Any) -> None:
        if value is MISSING:
            self._removing(self._remove, *key)
        else:
            self._listen(*key, **value[0])
            self._state = self._state | {key: value}

    def judge(self, key: Any, old: Any, new: Any) -> Leak:
        what = f'{how(old, new)} the "{key[1]}" listener {getattr(key[2], "__qualname__", key[2])}'
        at = None if new is MISSING else new[1]
        return Leak("sqlalchemy.listeners", what, "a fixture that calls event.remove(...)", at)
