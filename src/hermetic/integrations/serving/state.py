"""What the server's process holds of one test, and must not show to the next."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hermetic import children
from hermetic.determinism import randomness, wallclock, watchers
from hermetic.determinism.shared import SEED, Shared
from hermetic.integrations.django import state as django_state
from hermetic.patching import when_imported

_CACHES: dict[str, Any] = {
    "django.core.cache.backends.locmem": django_state.LocalMemory,
    "django.core.cache.backends.filebased": django_state.Files,
    "django.contrib.contenttypes.models": django_state.ContentTypes,
    "django.contrib.sites.models": django_state.Sites,
    "hermetic.factories.counters": lambda counters: counters.Counters(),
}


class State:
    def __init__(self, seed: int, restarts: int) -> None:
        self._cells = Shared(os.environ[children.SANDBOX]).cells
        self._base, self._restarts = seed, restarts
        self._seed: int | None = None
        self._uses: Counter[int] = Counter()
        self._at_start: dict[watchers.Watcher, watchers.State] = {}
        for name in _CACHES:
            when_imported(name, lambda m: self._at_start.update({_CACHES[m.__name__](m): {}}))

    @contextmanager
    def importing(self, module: str, outermost: bool) -> Iterator[None]:
        """A request draws the same values whether or not it is the first to import something."""
        if self._seed is None:
            yield
            return
        saved = randomness.save()
        randomness.seed(randomness.derive(self._base, "served", module))
        yield
        randomness.restore(saved)

    def started(self) -> None:
        self._at_start = {watcher: watcher.read() for watcher in self._at_start}

    def before_a_request(self) -> None:
        """A stream is never begun twice while its values stand, or a key would be repeated."""
        if (seed := self._cells[SEED]) != self._seed:
            self._seed = seed
            self._uses[seed] += 1
            randomness.seed(randomness.derive(seed, "served", self._restarts, self._uses[seed]))

    def reset(self, had_a_seed: bool, for_good: bool) -> None:
        """`for_good` is false where a test goes on, after a checkpoint."""
        if for_good:
            self._restarts = 0
        if had_a_seed:
            self._seed = None
            self._uses.pop(self._cells[SEED], None)
        wallclock.forget_sleeps()
        for watcher, before in list(self._at_start.items()):
            for key in watcher.differences(before, watcher.read()):
                watcher.mend(key, before.get(key, watchers.MISSING), before)
