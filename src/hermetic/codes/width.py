"""The codes of a test's deadline."""

CODES = {
    "X_TEST_TIMEOUT": (
        "A test outlasted its deadline. The error names the line of your code that it had reached.",
        "Mend what it waits for. If it is only slow, add @pytest.mark.deadline(seconds), or set "
        "`deadline` under [tool.hermetic].",
    ),
}
