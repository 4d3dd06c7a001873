"""The `deploy` fixture's object."""

from collections.abc import Mapping

from hermetic.browser.served import BUILD_ID, Served
from hermetic.errors import HermeticError


class Deploy:
    """The app's server. What a test does to it is undone when the test ends."""

    def __init__(self, served: Served) -> None:
        self._served, self._builds = served, 1

    @property
    def url(self) -> str:
        """Such as "http://127.0.0.1:41234". A restart keeps it."""
        __tracebackhide__ = True
        return self._served.url

    @property
    def build_id(self) -> str:
        """What the app reads from HERMETIC_BUILD_ID: "1", until `new_build`."""
        return self._served.build_id

    def stop(self) -> None:
        """End the app's requests, shut it down, and refuse connections."""
        self._served.stop()

    def restart(self) -> None:
        """Run the same build in a new process. Returns once it answers."""
        __tracebackhide__ = True
        self._served.restart()

    def new_build(self, *, env: Mapping[str, str | None] | None = None) -> str:
        """Restart under the next build id, and return it. In `env`, None removes a variable."""
        __tracebackhide__ = True
        for name, content in (env or {}).items():
            named = isinstance(name, str) and name and "=" not in name
            if not (named and isinstance(content, str | None)) or "\0" in f"{name}{content}":
                cause = f"env takes names and strings, and {name!r} cannot be set as it is given"
                raise HermeticError("X_INVARIANT", cause, 'write env={"FEATURE": "1"}')
        self._builds += 1
        self._served.restart({BUILD_ID: str(self._builds), **(env or {})})
        return self.build_id

    def wait(self) -> None:
        """Return once no request is in flight. Event streams and sockets are ended."""
        self._served.quiet()

    def log(self) -> str:
        """What the server has printed during this test, with a line for each request."""
        return self._served.log()

    def errors(self) -> list[HermeticError]:
        """The exceptions that the app did not handle. Those that are read here fail no test."""
        return self._served.errors()
