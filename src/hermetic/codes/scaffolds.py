"""The codes of `hermetic scaffold`."""

CODES = {
    "X_EXERCISE_FILE_UNEDITABLE": (
        "A scaffold needs an entry in exercise.py, and that file is not in a form that it can edit.",
        "Add the entry that is printed, and run the scaffold again.",
    ),
    "X_SCAFFOLD_NOT_WRITTEN": (
        "The file that a scaffold would write is already there, or its folder is not writable.",
        "Move the file away. A scaffold overwrites nothing.",
    ),
    "X_SCAFFOLD_RED": (
        "A test that a scaffold wrote does not pass. One that asks for what the code fails to do is "
        "meant to be red.",
        "Run it, and mend the code or the test.",
    ),
    "X_SCAFFOLD_UNKNOWN": (
        "The project has nothing of that kind by that name.",
        "Use the nearest name, which is printed.",
    ),
    "X_SCAFFOLD_UNREPEATABLE": (
        "The call that got through cannot be made again from a test's own rows and values.",
        "Write that test by hand, or cover the operation with api.contract.",
    ),
}
