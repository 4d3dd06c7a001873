"""The codes of the assertion helpers."""

CODES = {
    "X_TEST_BUDGET_EXCEEDED": (
        "A measure given to `assert_within_budget` is above its limit, or is not a number.",
        "Bring it down, or raise the limit if the cost is meant.",
    ),
    "X_TEST_ERROR_EXPECTED": (
        "`assert_error` found no error, one that lacks a code, a cause or a fix, or another one "
        "than it was told to expect.",
        "Raise an error that has all three, or correct what the test expects.",
    ),
    "X_TEST_ROW_DIFFERS": (
        "The rows given to `assert_row_equal` differ in the columns that it names.",
        "Correct the code or the expected row, or pass `ignore` the columns that may differ.",
    ),
}
