"""Wait for a page's service worker."""

from typing import TYPE_CHECKING

from hermetic.errors import HermeticError

if TYPE_CHECKING:
    from playwright.sync_api import Page

_CLAIM_MILLISECONDS = 1000
_WAIT = """async ([budget, grace]) => {
  const workers = navigator.serviceWorker;
  const after = (time) => new Promise((done) => setTimeout(done, time));
  if (!workers) return "this page cannot have one";
  if (!(await Promise.race([workers.ready, after(budget)]))) {
    const registered = await workers.getRegistration();
    return registered ? "it never became active" : "none is registered for this page's scope";
  }
  const claimed = new Promise((done) => workers.addEventListener("controllerchange", done));
  if (!workers.controller) await Promise.race([claimed, after(grace)]);
  return Boolean(workers.controller);
}"""


def wait_for_service_worker(page: "Page", *, timeout: float = 10_000) -> None:
    """Return once one controls the page, which is reloaded if an active one does not claim it.

    `timeout` is in milliseconds, as Playwright's are.
    """
    __tracebackhide__ = True
    state = page.evaluate(_WAIT, [timeout, _CLAIM_MILLISECONDS])
    if state is False:
        page.reload()
        state = page.evaluate(_WAIT, [timeout, _CLAIM_MILLISECONDS])
    if state is not True:
        why = state or "it is active, and did not take over after a reload"
        fix = "register it on this page, from a script whose path is at or above the page's"
        cause = f"no service worker controls {page.url}: {why}"
        raise HermeticError("X_E2E_SERVICE_WORKER_ABSENT", cause, fix)
