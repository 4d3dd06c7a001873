"""FastAPI's dependency overrides, for the leak guard."""

from typing import Any

from hermetic.determinism.watchers import MISSING, ByIdentity, Leak, State, how
from hermetic.integrations import lasting


class Overrides(ByIdentity):
    def __init__(self, applications: Any) -> None:
        self._apps = lasting.instances(applications.FastAPI)

    def read(self) -> State:
        return {
            (app, key): to
            for app in self._apps
            for key, to in vars(app).get("dependency_overrides", {}).items()
        }

    def put(self, key: Any, value: Any) -> None:
        app, dependency = key
        if value is MISSING:
            del app.dependency_overrides[dependency]
        else:
            app.dependency_overrides[dependency] = value

    def judge(self, key: Any, old: Any, new: Any) -> Leak:
        name = getattr(key[1], "__name__", type(key[1]).__name__)
        fix = f"monkeypatch.setitem(app.dependency_overrides, {name}, ...)"
        return Leak("dependency_overrides", f"{how(old, new)} the override of {name}", fix)
