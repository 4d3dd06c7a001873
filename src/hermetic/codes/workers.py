"""The codes of parallel workers."""

CODES = {
    "X_TESTS_NOT_RUN": (
        "Some tests never ran, because every worker had ended and none could be started, or "
        "because a test called pytest.exit().",
        "Fix the error that is reported before this one, or raise --max-worker-restart.",
    ),
    "X_WORKERS_DISAGREE": (
        "Workers collected different tests. Parameters may be drawn at random, or a remote worker "
        "may have other sources or no hermetic.",
        "Give parameters fixed ids, and give every machine the same checkout and packages.",
    ),
    "X_WORKER_DIED": (
        "A process that ran tests ended without a word. Code crashed the interpreter or called "
        "os._exit(), or the system killed it for want of memory.",
        "Run the test that it names with -n0 -s to see its output. If it passes, use fewer workers.",
    ),
}
