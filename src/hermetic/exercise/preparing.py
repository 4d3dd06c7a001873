"""Check what exercise.py declares against the app, and call its `setup`."""

from collections.abc import Collection
from contextlib import AbstractContextManager, ExitStack

from hermetic.api.declaration import Exercise, fits
from hermetic.errors import HermeticError, blaming, nearest
from hermetic.network.cassettes import Deck
from hermetic.network.handle import Network
from hermetic.sandbox import Sandbox


def check_names(exercise: Exercise, names: Collection[str]) -> None:
    for field in ("overrides", "public"):
        for given in getattr(exercise, field):
            if not any(fits(name, given) for name in names):
                raise HermeticError(
                    "X_DECLARATION_UNKNOWN",
                    f'`{field}` in exercise.py has "{given}", which is no operation or job',
                    f'write "{nearest(given, names)}", or remove it' if names else "remove it",
                )


class _Sealed(Network):
    def allow(self, *hosts: str) -> None:
        raise HermeticError(
            "X_EXERCISE_SETUP_UNSEALED",
            f"`setup` allows {', '.join(hosts)}, and the pass would send it generated input for real",
            'in its place, write network.mock("https://HOST/*", hermetic.Response(200))',
        )


def set_up(sandbox: Sandbox, exercise: Exercise, stack: ExitStack) -> None:
    """A hook may return a context manager, such as a cassette, which lasts as long as `stack`."""
    deck = Deck(sandbox.gate, sandbox.controls.timeline)
    deck.test_file = sandbox.config.root / "exercise.py"
    network = _Sealed(sandbox.gate, lambda: deck)
    for hook in [exercise.setup] if callable(exercise.setup) else exercise.setup:
        with blaming("X_EXERCISE_INPUT_THREW", "`setup` raised", "mend it in exercise.py"):
            if isinstance(lasting := hook(network), AbstractContextManager):
                stack.enter_context(lasting)
