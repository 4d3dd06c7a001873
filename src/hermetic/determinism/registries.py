"""The global containers that an app asks the leak guard to watch. Apps import this."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import MutableMapping, MutableSequence, MutableSet
    from typing import Any, TypeVar

    Container = MutableMapping[Any, Any] | MutableSequence[Any] | MutableSet[Any]
    _C = TypeVar("_C", bound=Container)

declared: "dict[str, Container]" = {}


def watch_registry(name: str, registry: "_C") -> "_C":
    """Put this dict, list or set back after each test, and fail the test that changed it.

    Returns it, so that it can wrap a definition. Outside tests, nothing comes of it.
    """
    __tracebackhide__ = True
    from collections.abc import MutableMapping, MutableSequence, MutableSet

    if not isinstance(registry, MutableMapping | MutableSequence | MutableSet):
        from hermetic.errors import HermeticError

        cause = f"a {type(registry).__name__} cannot be watched as a registry"
        fix = 'pass a dict, list or set: hermetic.watch_registry("handlers", HANDLERS)'
        raise HermeticError("X_INVARIANT", cause, fix)
    declared[name] = registry
    return registry
