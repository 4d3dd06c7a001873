"""Replace a library's functions in a way that can be checked and put right."""

from collections.abc import Callable
from functools import wraps
from typing import Any

_guarded: list[tuple[Any, str, Any, Any]] = []


def around(owner: Any, name: str, *, guard: bool = False) -> Callable[[Callable[..., Any]], None]:
    """Decorates a function that takes the original, and then the original's arguments."""

    def install(replacement: Callable[..., Any]) -> None:
        on_a_class = isinstance(vars(owner).get(name), classmethod)
        original = vars(owner)[name].__func__ if on_a_class else getattr(owner, name)
        if replacement.__code__.co_flags & 0x80:  # inspect.CO_COROUTINE, without that import.

            async def hooked_async(*args: Any, **keywords: Any) -> Any:
                __tracebackhide__ = True
                return await replacement(original, *args, **keywords)

            hooked: Any = hooked_async
        else:

            def hooked(*args: Any, **keywords: Any) -> Any:
                __tracebackhide__ = True
                return replacement(original, *args, **keywords)

        wraps(original)(hooked)
        setattr(owner, name, classmethod(hooked) if on_a_class else hooked)
        if guard:
            _guarded.append((owner, name, original, hooked))

    return install


def mend() -> None:
    """Undo the work of a plugin that has put an original back, as pytest-socket does."""
    for owner, name, original, hooked in _guarded:
        if getattr(owner, name) is original:
            setattr(owner, name, hooked)


def set_on_native(kind: type, name: str, content: object) -> None:
    """A class that is written in C takes a new attribute only in its dictionary."""
    import ctypes
    import gc

    [attributes] = gc.get_referents(vars(kind))
    attributes[name] = content
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
