"""The codes of the workers and the baseline of `hermetic exercise`."""

CODES = {
    "X_BASELINE_INVALID": (
        "exercise-baseline.toml cannot be read, is of another version, or lists a finding with no "
        "reason.",
        "Correct it, or remove it and run `hermetic exercise --accept REASON`.",
    ),
    "X_BASELINE_STALE": (
        "The baseline lists a finding that is gone. Left there, it would hide its return.",
        "Remove its line from exercise-baseline.toml.",
    ),
    "X_EXERCISE_FILE_KEPT": (
        "On generated input, the app tried to overwrite, move or delete a file that was there before.",
        "Point the app at an empty folder under [tool.hermetic.env], or turn the operation off.",
    ),
    "X_EXERCISE_HUNG": (
        "One phase of an operation or job, or the app's import, outlasted its deadline.",
        "Mend the line that it was on, raise `deadline` under [tool.hermetic], or turn it off.",
    ),
    "X_EXERCISE_INCOMPLETE": (
        "An unexpected error stopped a proof or the pass, so nothing can be said of what it covers.",
        "Mend the line that it names if that is the project's, and otherwise report it.",
    ),
    "X_EXERCISE_NOTHING": (
        "There is no operation or job to exercise.",
        "Name the app as `app`, or the queue library's app as `jobs`, under [tool.hermetic].",
    ),
    "X_EXERCISE_WORKER_DIED": (
        "The process that runs the app exited or was killed, as by os._exit or a crash in C.",
        "Mend what ends it, or turn that operation or job off with a reason.",
    ),
}
