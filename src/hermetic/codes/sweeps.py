"""The codes of the scale and plan sweeps."""

CODES = {
    "X_QUERY_SCALES_WITH_ROWS": (
        "An operation or job sent one statement more often with 8 rows in each table than with 2.",
        "Load the rows at once, or wrap the loop in hermetic.expected_query_loop(why).",
    ),
    "X_QUERY_SORT_UNSERVED": (
        "A statement sorts all the rows that match to return a few, as no index has their order.",
        "Add the index that it names, or wrap the call in hermetic.expected_seq_scan(why).",
    ),
    "X_QUERY_UNINDEXED": (
        "A statement reads a whole table to find some of its rows, as no index serves its condition.",
        "Add the index that it names, wrap the call in hermetic.expected_seq_scan(why), or give a "
        "reason for the table in `seq_scans` in exercise.py.",
    ),
}
