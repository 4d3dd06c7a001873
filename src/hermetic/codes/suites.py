"""The codes of the gate's test steps and its coverage floor."""

CODES = {
    "X_COVERAGE_BELOW_FLOOR": (
        "The unit tests cover less of the project's lines or functions than its floor. A file that "
        "no test loads counts as not covered, and the figure is not rounded.",
        "Test what the listed files miss, and break the code once to see each new test fail.",
    ),
    "X_COVERAGE_FLOOR_STALE": (
        "Coverage is more than 1.5 points over a floor that is under 95, so it could fall unseen.",
        "Raise the floor to the figure that the message gives.",
    ),
    "X_COVERAGE_FLOOR_UNSTATED": (
        "The project has no floor for lines or for functions, or has one under 95 with no reason.",
        "Add the `coverage` line that the message gives under [tool.hermetic.verify].",
    ),
    "X_COVERAGE_UNMEASURED": (
        "Coverage could not be measured: no unit test ran, there is no source, a source file "
        "is not valid Python, or another tracer took the place of the recorder.",
        "Restore the tests, correct `source`, or list the file in `exclude` with a reason.",
    ),
    "X_VERIFY_SUITE_INCOMPLETE": (
        "Not every test of a step ran to its end. pytest was stopped or killed, an option left "
        "tests out, or the shards did not collect the same tests.",
        "Remove the option or the early exit that the message names, and run the step again.",
    ),
}
