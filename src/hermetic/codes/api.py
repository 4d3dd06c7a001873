"""The codes of the app's operations and its client."""

CODES = {
    "X_API_ANSWER_ENDLESS": (
        "The app was still streaming after 10 seconds, a million chunks or 64 MiB, or it "
        "redirected more than 20 times.",
        "End the stream or the redirects. A stream of events needs the type text/event-stream.",
    ),
    "X_APP_LIFESPAN_FAILED": (
        "The ASGI app raised during its startup or its shutdown.",
        "Correct the line that is named, or set what it lacks under [tool.hermetic.env].",
    ),
    "X_EXERCISE_INVALID": (
        "exercise.py cannot be imported, holds no `hermetic.Exercise`, or gives one a blank reason "
        "or a value of the wrong type.",
        "Correct the line that is named.",
    ),
    "X_OPENAPI_INVALID": (
        "The OpenAPI document cannot be made or read, is not of version 3, refers to another file, "
        "or is past a limit: 32 MiB, a million values, 100 levels.",
        "Correct it, and bundle it into one file.",
    ),
    "X_OPERATION_UNKNOWN": (
        "The app has no operation of that name.",
        'Name it by its method and path, as in "GET /notes/{note_id}", or by its operationId.',
    ),
    "X_SIGN_IN_FAILED": (
        "An actor could not be signed in: `sign_in` is missing, raised, or returned no headers.",
        "Give `hermetic.Exercise` a `sign_in` that takes the actor's row and returns a dict.",
    ),
    "X_TEST_NOT_DENIED": (
        "The request given to `assert_denied` was not answered with 401, 403 or 404, or changed "
        "something although it was.",
        "Check the caller's rights before anything is written or sent.",
    ),
    "X_TEST_NOT_IDEMPOTENT": (
        "The request given to `assert_idempotent` failed, or changed something the second time.",
        "Store a key with the first request's work, and return early when it comes again.",
    ),
}
