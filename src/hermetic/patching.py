"""Act on a library when the app imports it, without importing it ourselves."""

import sys
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

_waiting: "dict[str, list[Callable[[ModuleType], None]]]" = {}


def when_imported(name: str, action: "Callable[[ModuleType], None]") -> None:
    """Call `action` with the module now if it is loaded, and whenever it is loaded later."""
    if sys.modules.get(name) is not None:
        action(sys.modules[name])
    _waiting.setdefault(name, []).append(action)
    lead()


def lead() -> None:
    """Go in front of other finders, such as pytest's, which loads its plugins' packages itself."""
    if _Finder not in sys.meta_path[:1]:
        sys.meta_path[:] = [_Finder, *(other for other in sys.meta_path if other is not _Finder)]


class _Finder:
    @classmethod
    def find_spec(cls, name: str, path: "Any" = None, target: "Any" = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        # Later finders only: one that is in front of us may itself be delegating to us.
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:  # A mere folder of that name has none.
                    loader: Any = _Loader(spec.loader)
                    spec.loader = loader
                return spec
        return None


class _Loader:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        __tracebackhide__ = True
        module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for action in _waiting.get(module.__name__, ()):
            action(module)


class put_off:
    """Within this block, `import name` gives a stand-in that imports it on first use."""

    __spec__ = None

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __enter__(self) -> None:
        if len(sys._current_frames()) == 1:  # Another thread could take it for the module.
            stand_in: Any = self
            sys.modules.setdefault(self.__name__, stand_in)

    def __exit__(self, *exception: object) -> None:
        found: object = sys.modules.get(self.__name__)
        if found is self:
            del sys.modules[self.__name__]

    def __getattr__(self, attribute: str) -> "Any":
        self.__exit__()
        return getattr(__import__(self.__name__), attribute)
