"""The codes of jobs, crash proofs and simulations."""

CODES = {
    "X_JOB_CRASH_DIVERGED": (
        "After a killed worker or a lost answer, a job made an effect twice, left it out, or left "
        "other rows than a clean run does.",
        "Give the effect an idempotency key that is the same on every attempt, and commit related "
        "rows in one transaction.",
    ),
    "X_JOB_CRASH_LOST": (
        "When its worker dies, the queue gives the job up, so it never finishes.",
        "Change the setting that the error names, so that the job is delivered again.",
    ),
    "X_JOB_CRASH_STUCK": (
        "When its worker dies, the job counts as running for ever, and nothing delivers it again.",
        "Add the recovery that the error names.",
    ),
    "X_JOB_CRASH_UNBOUNDED": (
        "A job has more than 32 boundaries, with each loop counted once, so it was not proved.",
        "Split it, or commit related writes together.",
    ),
    "X_JOB_CRASH_UNPROVEN": (
        "A job does not finish with no fault, or takes another path each time, so it was not proved.",
        "Give it the rows, mocks and events that it needs.",
    ),
    "X_JOB_INCOMPLETE": (
        "A trace was asked for the result of a job that has failed, or has not finished.",
        "Mend its error, or let time pass with jobs.tick().",
    ),
    "X_JOB_LIBRARY_UNSUPPORTED": (
        "The installed version of a queue library lacks something that hermetic runs its jobs by.",
        "Upgrade hermetic, or pin a version of the library that its manual lists.",
    ),
    "X_JOB_OUTLASTS_DRAIN": (
        "A task's time limit is longer than its lease, so the queue may deliver it again while it "
        "still runs.",
        "Lower the time limit, or lengthen the lease.",
    ),
    "X_JOB_RUNAWAY": (
        "One drain ran 10,000 jobs, or woke 10,000 times, and the queue was still not empty.",
        "Stop the job that enqueues for ever, or pass schedules=False after a long move of the clock.",
    ),
    "X_JOB_SIM_INVARIANT": (
        "With some order of the workers' steps, or some fault, the test's invariant does not hold.",
        "Replay the seed that the error names. Lock what the job reads, and make it safe to repeat.",
    ),
    "X_JOB_SIM_NONDETERMINISTIC": (
        "One seed of a simulation ran in two ways, so a failure could not be replayed.",
        "Look for `secrets`, the monotonic clock, threads, and state kept in the process.",
    ),
    "X_JOB_SIM_STUCK": (
        "A simulated worker waits for something that no other worker holds in Postgres.",
        "Commit the test's own transaction first, and keep locks out of the process.",
    ),
    "X_JOB_STEPS_DIFFER": (
        "A job did not run exactly the steps that the test lists, in that order.",
        "Correct the job, or the list.",
    ),
    "X_JOB_UNKNOWN": (
        "What was given as a task or a job belongs to no queue library that the app has loaded.",
        "Pass the decorated task, or name the queue's app in `jobs` under [tool.hermetic].",
    ),
}
