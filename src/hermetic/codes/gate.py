"""The codes of the gate itself."""

CODES = {
    "X_REPORT_UNWRITABLE": (
        "A report could not be saved. By default reports go in the project's .hermetic folder.",
        "Make that folder writable, or free some space.",
    ),
    "X_VERIFY_SHARD_FOREIGN": (
        "A report given to `hermetic verify merge` was made from other sources, or is from a split "
        "into another number of shards.",
        "Run every shard and the merge on the same commit, with the same N.",
    ),
    "X_VERIFY_SHARD_MISSING": (
        "`hermetic verify merge` has no readable report of some step or shard, so part of the gate "
        "may never have run.",
        "Run the part that it names with --json, and merge that file too.",
    ),
    "X_VERIFY_STEP_CRASHED": (
        "A step's process ended with no result. It was killed, or met an error of hermetic's own.",
        "See whether memory or disk ran out, and run the step alone with --only.",
    ),
    "X_VERIFY_STEP_TIMEOUT": (
        "A step outlasted its deadline, and was killed with every process that it had started.",
        "Mend what it was stuck on, or raise its entry in `deadlines` under [tool.hermetic.verify].",
    ),
    "X_VERIFY_SUITE_VANISHED": (
        "A step that `steps` lists found nothing to check: its tests or its tool's settings are "
        "gone, or all its tests were skipped.",
        "Restore them, or take the step out of `steps` under [tool.hermetic.verify].",
    ),
}
