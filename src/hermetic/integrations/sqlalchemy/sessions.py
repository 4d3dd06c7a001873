"""Put back the objects of each session that outlives a test, since their rows were put back.

They are given their old values, and are not just expired: an async session could not load them.
"""

from typing import Any
from weakref import ref

from hermetic.determinism.watchers import MISSING, Cache, State

_SIMPLE = (str, int, float, bytes, bool)


class IdentityMaps(Cache):
    def __init__(self, module: Any) -> None:
        self._module = module

    def read(self) -> State:
        """For each object of each open session: itself, and what it has loaded."""
        state: State = {}
        for session in list(self._module._sessions.values()):
            if _is_on_postgres(session):
                for item in (*session.identity_map.all_states(), *session._new):
                    if (instance := item.obj()) is not None:
                        loaded = {
                            key: _copy(to) for key, to in item.dict.items() if key in item.manager
                        }
                        state[ref(session), item] = instance, loaded, item.key
        return state

    def differences(self, before: State, after: State) -> list[Any]:
        """New objects go first, since one may have the key of an old one that is to come back."""
        changed = [key for key in before | after if not self.same(before, after, key)]
        return sorted(changed, key=before.__contains__)

    def same(self, before: State, after: State, key: Any) -> bool:
        old, new = before.get(key), after.get(key)
        return old is new or bool(old and new and _same(old[1], new[1]))

    def put(self, key: Any, value: Any) -> None:
        from sqlalchemy import orm

        session, item = key[0](), key[1]
        if session is None or (instance := item.obj()) is None:
            return
        if value is MISSING:
            if instance in session:
                session._expunge_states([item])  # expunge() would cascade to older objects.
            return
        _, loaded, identity = value
        if (
            identity is None
            or (item.session not in (None, session))
            or not (item.persistent or item.was_deleted)
        ):
            return  # It was only pending, or its session has been closed.
        if item.was_deleted:
            orm.make_transient(instance)
            for name in item.manager:  # Or adding it would cascade.
                item.dict.pop(name, None)
            for column, content in zip(item.mapper.primary_key, identity[1], strict=True):
                orm.attributes.set_committed_value(
                    instance, item.mapper.get_property_by_column(column).key, content
                )
            orm.make_transient_to_detached(instance)
            session.add(instance)
        session.expire(instance, list(item.manager))  # Without names it would cascade.
        for name, content in loaded.items():
            orm.attributes.set_committed_value(instance, name, _copy(content))


def _is_on_postgres(session: Any) -> bool:
    dialect = getattr(session.bind, "dialect", None)
    return dialect is None or bool(dialect.name == "postgresql")


def _copy(content: Any) -> Any:
    """Of containers only, so that related objects stay themselves."""
    if isinstance(content, dict):
        return {key: _copy(item) for key, item in content.items()}
    if isinstance(content, list):
        return [_copy(item) for item in content]
    return set(content) if isinstance(content, set) else content


def _same(old: Any, new: Any) -> bool:
    if old is new:
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    return isinstance(old, (*_SIMPLE, set)) and type(old) is type(new) and bool(old == new)
