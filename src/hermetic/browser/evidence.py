"""What a failed test leaves under .hermetic/e2e: screenshots, traces and the server's log."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Error

from hermetic import cache, outputs, redact
from hermetic.browser import traces
from hermetic.browser.visit import Visit
from hermetic.errors import HermeticError, tail

_SCREENSHOT_MILLISECONDS = 3000
_LONGEST_NAME, _MOST_ERRORS = 100, 5


def leave(visit: Visit, test: str, shown_from: Path) -> list[str]:
    """Returns the lines for the report. Those of the test's last failure are replaced."""
    root = visit.chromium.sandbox.config.root
    words = re.sub(r"[^\w.]+", "-", redact.text(test), flags=re.ASCII)[-_LONGEST_NAME:].strip("-.")
    folder = f"e2e/{words}-{cache.digest(test)[:6]}"
    shutil.rmtree(root / outputs.FOLDER / folder, ignore_errors=True)
    lines = []
    try:
        for label, name, content in _files(visit):
            path = outputs.write(root, f"{folder}/{name}", content)
            lines.append(f"{label} {os.path.relpath(path, shown_from)}")
    except HermeticError as error:
        lines.append(str(error))
    raised = list(dict.fromkeys(visit.script_errors))[:_MOST_ERRORS]
    return [*lines, *(f"a script raised {redact.text(tail(each))}" for each in raised)]


def _files(visit: Visit) -> Iterator[tuple[str, str, bytes]]:
    living = [context for context in visit.contexts if context in visit.chromium.ties]
    for number, page in enumerate([page for context in living for page in context.pages], 1):
        with suppress(Error):  # It has crashed, or is stuck in a script.
            picture = page.screenshot(timeout=_SCREENSHOT_MILLISECONDS)
            yield f"screenshot of {redact.url(page.url)[:200]}:", f"page-{number}.png", picture
    for number, context in enumerate(living if visit.traced else (), 1):
        with suppress(Error), tempfile.TemporaryDirectory() as scratch:
            context.tracing.stop(path=(raw := Path(scratch, "trace.zip")))
            added = visit.chromium.ties[context].additions.headers.values()
            masked = traces.masked(raw, [each for headers in added for each in headers.values()])
            yield "trace: playwright show-trace", f"trace-{number}.zip", masked
    if visit.app:
        yield "server log:", "server.log", visit.app.log().encode(errors="replace")
