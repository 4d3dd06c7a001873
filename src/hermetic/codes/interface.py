"""The codes of the gate's `contract-diff`, `policy` and `manifest` steps."""

CODES = {
    "X_AGENTS_TOO_LONG": (
        "AGENTS.md is over its limit. Every agent reads all of it before each task.",
        "Move details into pages that it links to, or raise `agents_bytes` under "
        "[tool.hermetic.verify.manifest].",
    ),
    "X_CONTRACT_BREAKING_CHANGE": (
        "The app breaks a client of the committed OpenAPI document, and has no later version.",
        "Undo the change, or raise the API's version and run `hermetic manifest`.",
    ),
    "X_MANIFEST_STALE": (
        "The committed OpenAPI document, or the list of operations and jobs, differs from the app.",
        "Run `hermetic manifest`, and commit what it writes.",
    ),
    "X_OPENAPI_TOO_COMPLEX": (
        "A schema is nested too deeply, or has too many alternatives, to be compared.",
        "Simplify it, or take its operation out of the document.",
    ),
    "X_OPERATION_UNGUARDED": (
        "An operation answers a caller who has not signed in, and is not declared public.",
        "Make it require a signed-in caller, or give a reason in `public` in exercise.py.",
    ),
    "X_PERMISSION_UNKNOWN": (
        "The code asks for a Django permission that no model declares, so only superusers have it.",
        "Correct its name, declare it in a model's Meta.permissions, or give a reason in "
        "`permissions` under [tool.hermetic.verify.policy].",
    ),
    "X_VERIFY_STEP_UNKNOWN": (
        "`steps` lists a name that is no step of the gate, so it pins nothing.",
        "Correct or remove it under [tool.hermetic.verify].",
    ),
}
