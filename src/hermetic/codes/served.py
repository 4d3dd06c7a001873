"""The codes of the app on a real server."""

CODES = {
    "X_E2E_APP_FAILED": (
        "The app's server did not start, or it ended during a test. Its log is in the message.",
        "Mend what the log shows. A variable that the app lacks goes under [tool.hermetic.env].",
    ),
    "X_E2E_APP_RAISED": (
        "The app raised an exception that it did not handle, while its server answered a request.",
        "Mend the line that the traceback names. A test that expects it reads deploy.errors().",
    ),
}
