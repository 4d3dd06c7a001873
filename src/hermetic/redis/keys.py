"""Redis's keys, as state that each scope leaves the way it found it."""

import re
from typing import Any

from hermetic.determinism.watchers import MISSING, Cache, State
from hermetic.redis.server import Server

_CHANGES = re.compile(rb"rdb_changes_since_last_save:\d+|rdb_saves:\d+")
_BATCH = 500
_EACH_KEY = """
local found = {}
for database in string.gmatch(redis.call('info', 'keyspace'), 'db(%d+):') do
    redis.call('select', database)
    for _, key in ipairs(redis.call('keys', '*')) do
        BODY
    end
end
return found
"""
_DUMP_ALL = _EACH_KEY.replace(
    "BODY",
    "table.insert(found, {database, key, redis.call('dump', key), redis.call('pexpiretime', key)})",
)
_AGE_ALL = _EACH_KEY.replace(
    "BODY",
    "local left = redis.call('pttl', key)\n"
    "if left >= 0 then redis.call('pexpire', key, string.format('%d', left - ARGV[1])) end",
)


class Keys(Cache):
    """Redis counts its changes, so a test that made none costs one question."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._changes: list[bytes] = []
        self._state: State = {}
        self._waiting: list[tuple[Any, ...]] = []

    def age(self, microseconds: int) -> None:
        """Redis keeps its own time, so each key's life is shortened instead."""
        if microseconds >= 1000:
            self.server.call(("eval", _AGE_ALL, 0, microseconds // 1000))

    def glance(self) -> State:
        return self._state

    def read(self) -> State:
        waiting, self._waiting = self._waiting, []
        for start in range(0, len(waiting), _BATCH):
            self.server.call(*waiting[start : start + _BATCH])
        changes = _CHANGES.findall(self.server.call(("info", "persistence")))
        if changes != self._changes:
            self._changes, rows = changes, self.server.call(("eval", _DUMP_ALL, 0))
            self._state = {
                (number, key): (content, expiry) for number, key, content, expiry in rows
            }
        return self._state

    def put(self, key: Any, value: Any) -> None:
        number, name = key
        self._waiting.append(("select", number))
        if value is MISSING:
            self._waiting.append(("del", name))
        else:
            self._waiting.append(("restore", name, max(value[1], 0), value[0], "replace", "absttl"))
