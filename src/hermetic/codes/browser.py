"""The codes of the browser and its pages."""

CODES = {
    "X_BROWSER_MISSING": (
        "No Chromium, Chrome or Edge is installed, or CHROME_PATH names no program.",
        "Run python -m playwright install --with-deps chromium, or set CHROME_PATH.",
    ),
    "X_BROWSER_CRASHED": (
        "The browser or one of its pages died during the test, most often for want of memory. "
        "The next test gets a new one.",
        "Run the test again by itself. If it passes, use fewer workers.",
    ),
    "X_CDP_LAUNCH_FAILED": (
        "The browser was found, and failed twice to start. Its stderr is in the message. A "
        "shared library may be missing.",
        "Run python -m playwright install --with-deps chromium, or set CHROME_PATH to another.",
    ),
    "X_E2E_SERVICE_WORKER_ABSENT": (
        "No service worker took control of the page, even after a reload. None was registered, "
        "its script failed to install, or the page is outside its scope.",
        "Register the worker on that page, and serve its script from a path above the page's.",
    ),
}
