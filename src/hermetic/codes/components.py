"""The codes of components, their states and `hermetic shot`."""

CODES = {
    "X_TEST_ISLAND_STATES_INVALID": (
        "A states file is not TOML, is of another version, is past a limit, or has a wrong key.",
        "Correct what the message names.",
    ),
    "X_TEST_ISLAND_STATES_EMPTY": (
        "A states file declares no state, or the configured folders hold no component.",
        "Add a [[states]] table, or correct `folders` under [tool.hermetic.components].",
    ),
    "X_TEST_ISLAND_STATES_MISSING_FILE": (
        "A component has no states file beside it, or a states file has no template.",
        "Add the missing one, or list the template under `exempt` with a reason.",
    ),
    "X_TEST_ISLAND_STATES_UNKNOWN": (
        "No component in the configured folders has that name.",
        "Name it by its path in its folder, without a suffix.",
    ),
    "X_TEST_ISLAND_STATES_AMBIGUOUS": (
        "A name fits several components, or two templates would share one states file.",
        "Give more of its path, or rename one.",
    ),
    "X_TEST_ISLAND_STATE_UNKNOWN": (
        "The component declares no such state or theme.",
        "Name one of its slugs, or declare the state.",
    ),
    "X_TEST_ISLAND_STATE_ID_INVALID": (
        "A state's slug is missing, or cannot be part of a file's name.",
        'Use a-z, 0-9 and single hyphens, as in "sold-out".',
    ),
    "X_TEST_ISLAND_STATE_DUPLICATE": (
        "Two states of one component have the same slug.",
        "Give each its own.",
    ),
    "X_TEST_ISLAND_STATE_JSON_INVALID": (
        "A stub's `json` holds what JSON cannot, such as a date or nan, or is malformed text.",
        "Put dates in quotes. For null, write JSON's own text in a string.",
    ),
    "X_TEST_ISLAND_STATE_CLOCK_INVALID": (
        "A state's zone is no IANA name, or its instant or a time in its context has no offset.",
        'Write zone = "Europe/Berlin" and instant = "2030-01-07T09:00:00Z".',
    ),
    "X_TEST_ISLAND_STATE_STUB_INVALID": (
        "A stub names no method and address, or does not have exactly one answer.",
        'Write request = "GET /cart/*", and one of `json`, `html`, `pending` and `offline`.',
    ),
    "X_TEST_ISLAND_REQUEST_UNSTUBBED": (
        "A mounted component sent a request that none of its state's stubs answers.",
        "Add the stub that the message gives.",
    ),
    "X_TEST_ISLAND_ERROR": (
        "A mounted component or photographed page threw, logged an error or failed to load a file.",
        "Mend it. A state that is meant to names part of the text in `expected_errors`.",
    ),
    "X_TEST_ISLAND_NO_MOUNT": (
        "A component left the page, or a page never came to rest or did not answer.",
        "Mend its script, or stub with `pending = true` a request that is meant to stay open.",
    ),
    "X_SHOT_BROWSER_MISSING": (
        "`hermetic shot` found no Chromium, Chrome or Edge, and started nothing.",
        "Install one, or name it with --browser or CHROME_PATH.",
    ),
    "X_SHOT_MISSING": (
        "A picture that `hermetic shot` was to take was not taken.",
        "Mend what stopped the run, and take it again.",
    ),
    "X_SHOT_ROUTE_FAILED": (
        "The route to photograph answered with an error, or its placeholders could not be filled.",
        "Correct the route. Add --seeded if it needs rows, or --actor if it needs a sign-in.",
    ),
}
