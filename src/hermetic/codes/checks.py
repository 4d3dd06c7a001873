"""The codes of the gate's static steps."""

CODES = {
    "X_ERROR_CODE": (
        "A code of the project's declared exception has no fix, no entry in its docs, or none in "
        "its table of codes.",
        "Add what the finding says is missing.",
    ),
    "X_FILE_TOO_LONG": (
        "A source file has more lines than the limit, which is 500 by default.",
        "Split it, or list it with a reason under [tool.hermetic.verify.filesize.exempt].",
    ),
    "X_FORMAT": (
        "The project's formatter would change a file.",
        "Run the formatter on it.",
    ),
    "X_GUARD": (
        "A guard, shipped or in the project's guards folder, objects to a line.",
        "Follow the guard's fix, or end the line with `# hermetic: allow GUARD: WHY`.",
    ),
    "X_GUARD_BROKEN": (
        "A file in the guards folder does not load, has no `check`, or raised an exception.",
        "Give it a `check(path, tree)` that yields (node or line, cause, fix).",
    ),
    "X_I18N_CATALOG": (
        "A gettext catalog does not parse, or has the wrong plural forms or placeholders.",
        "Correct the entry or the header that the finding names.",
    ),
    "X_I18N_FUZZY": (
        "A catalog has entries marked fuzzy, which gettext does not use.",
        "Check each translation, and remove its flag.",
    ),
    "X_I18N_LOCALE": (
        "The settings name a locale that has no catalog, or a catalog's locale is not in them.",
        "Add or remove one of the two.",
    ),
    "X_I18N_MISSING": (
        "A message has no entry in a locale's catalogs, or its entry has no translation.",
        "Extract the messages again, and translate it.",
    ),
    "X_IMPORT_BOUNDARY": (
        "One of the project's import-linter contracts is broken.",
        "Remove the import, or move what it needs to a module that both sides may import.",
    ),
    "X_LINT": (
        "The project's linter objects to a line.",
        "Correct it, or excuse it in the linter's own way.",
    ),
    "X_LOCK_STALE": (
        "The lock file does not match the dependencies in pyproject.toml.",
        "Run `uv lock`, `poetry lock` or `pdm lock`, and commit the result.",
    ),
    "X_PACKAGE_SHAPE": (
        "The metadata in pyproject.toml is invalid, or the README or a claimed py.typed is missing.",
        "Correct the key, or add the file.",
    ),
    "X_ROADMAP": (
        "A milestone has no known status, or is shipped and its artifacts do not exist.",
        "Correct its row, or add the files.",
    ),
    "X_SOURCE_UNREADABLE": (
        "A Python file that a step must read does not parse, or is over 8 MiB.",
        "Correct its syntax or encoding, or list it with a reason in that step's `exempt`.",
    ),
    "X_TOOL_FAILED": (
        "One of the project's tools crashed, refused its settings or checked nothing.",
        "Run the tool alone, and mend what it reports.",
    ),
    "X_TOOL_MISSING": (
        "The project has settings or a lock file for a tool that is not installed.",
        "Install it in the project's environment, or remove its settings.",
    ),
    "X_TYPECHECK": (
        "The project's type checker reports an error.",
        "Correct the code or its annotation.",
    ),
}
