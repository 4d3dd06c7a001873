"""The `budget` fixture's object."""

from contextlib import closing

from playwright.sync_api import BrowserContext, Request

from hermetic.errors import HermeticError

_INLINE = """() => [...document.scripts]
  .filter((script) => !script.src && /^(|module|.*(java|ecma)script)$/i.test(script.type.trim()))
  .reduce((sum, script) => sum + new Blob([script.text]).size, 0)"""


class Budget:
    def __init__(self, context: BrowserContext) -> None:
        self._context = context

    def js_bytes(self, route: str) -> int:
        """The uncompressed size of the scripts that a route loads, inline ones included.

        It opens the route in a new tab, as whoever is signed in. A file counts once.
        """
        __tracebackhide__ = True
        asked: list[Request] = []
        sizes: dict[str, int] = {}
        with closing(self._context.new_page()) as tab:
            tab.on("request", lambda request: asked.append(request))
            if (answer := tab.goto(route)) and not answer.ok:
                cause = f"{route} answered {answer.status}, so there is no page to measure"
                raise HermeticError("X_INVARIANT", cause, "correct the route, or sign_in first")
            while True:  # A script may ask for more.
                inline: int = tab.evaluate(_INLINE)
                scripts = [each for each in asked if each.resource_type == "script"]
                asked.clear()
                if not scripts:
                    return inline + sum(sizes.values())
                for request in scripts:
                    if (response := request.response()) and response.ok:
                        sizes[request.url] = len(response.body())
