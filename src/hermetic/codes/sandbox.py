"""The codes of the databases, the clock, the seal, rows and the command line."""

CODES = {
    "X_CACHE_UNUSABLE": (
        "hermetic keeps Postgres binaries and migrated templates in a cache folder, and could not "
        "use it.",
        "Set HERMETIC_CACHE_DIR to a folder that you can write to. Under root, the user `nobody` "
        "must be able to reach it too, since Postgres runs as that user.",
    ),
    "X_CASSETTE_INVALID": (
        "A cassette's file is damaged, is of a newer format, or cannot be written.",
        "Restore it from version control, or record it again.",
    ),
    "X_CASSETTE_MISSING": (
        "A test replays a cassette that has not been recorded.",
        "Run the test once with HERMETIC_CASSETTE=record, and commit the file.",
    ),
    "X_CASSETTE_RECORD_REFUSED": (
        "Recording was asked for in CI, with no hosts, or reached a host that the cassette does not "
        "name; or a host's answer could not be read. Nothing was saved.",
        "Record on your own machine, with each host in network.cassette(..., hosts=[...]).",
    ),
    "X_CASSETTE_SECRET": (
        "A credential was still in a recording after masking, perhaps encoded. Nothing was saved.",
        "Replace it in the cassette's `redact` function.",
    ),
    "X_CASSETTE_UNUSED": (
        "A cassette holds a request that the test no longer makes.",
        "Record it again, if the code is meant to have changed.",
    ),
    "X_CLOCK_INVALID": (
        "The clock was given something that is not a duration, an instant without a time zone or "
        "an unknown mode, or was asked to move while it is real.",
        'Write durations as "1h30m" or a timedelta, and instants as "2030-01-07T09:00:00Z" or an '
        "aware datetime.",
    ),
    "X_CLOCK_UNAVAILABLE": (
        "The SQL clock could not be installed, which takes a superuser, or it failed its check at "
        "start-up. Postgres would have kept real time while Python did not.",
        'Use a private server or a superuser, or set clock = "real" under [tool.hermetic].',
    ),
    "X_CLOCK_UNFOLLOWED": (
        "A statement uses 'now', 'today', 'tomorrow' or 'yesterday' as a date or time. Postgres "
        "reads these from the real clock while it parses them.",
        "Write now(), current_date or current_date + 1, or mark the test "
        '@pytest.mark.clock("real").',
    ),
    "X_CONFIG_INVALID": (
        "[tool.hermetic] in pyproject.toml, or an environment variable that hermetic reads, holds "
        "an unknown key, a wrong type or a value that cannot work.",
        "Correct the key that the error names. `hermetic init` writes a first table.",
    ),
    "X_DB_CONNECTION_LIMIT": (
        "The server named by TEST_DATABASE_URL has too few free connections for this many workers.",
        "Use fewer workers, or raise max_connections on that server.",
    ),
    "X_DB_DISK_FULL": (
        "The file system under the test server or the template cache is full.",
        "Free some space, or set HERMETIC_SCRATCH_DIR (servers) or HERMETIC_CACHE_DIR (templates) "
        "to a folder with room.",
    ),
    "X_DB_FOREIGN": (
        "Code tried to connect to a database that this run did not create, and was stopped before "
        "it could. The usual sources are a URL written into alembic.ini and a .env file that "
        "overrides the environment.",
        "Read the address from DATABASE_URL, or hand it to the variable that the app reads under "
        "[tool.hermetic.env]. Load .env files with override=False.",
    ),
    "X_DB_LOCK_LEAK": (
        "A test or fixture ended while one of its connections held uncommitted writes or a lock. "
        "That session was ended, so that later tests do not wait on it.",
        "Commit, roll back or unlock before the test ends. Inside a transaction that a wider "
        "fixture opened, write within a savepoint and roll back to it.",
    ),
    "X_DB_NOT_POSTGRES": (
        "The app chose SQLite or another kind of database, usually because a variable that it reads "
        "is unset. Its tests would have passed without ever reaching Postgres.",
        "Set that variable under [tool.hermetic.env]. If SQLite is meant, set allow_sqlite = true.",
    ),
    "X_DB_POLICY_EXEMPT": (
        "A table has row-level security policies that do not apply to the role the app connects "
        "as, so tests see rows that the policies are meant to hide.",
        "Set `role` to the role that production connects as, or run ALTER TABLE ... FORCE ROW "
        "LEVEL SECURITY in a migration.",
    ),
    "X_DB_PRIVILEGES": (
        "The role in TEST_DATABASE_URL lacks a privilege. The change journal needs a superuser; a "
        "clone per test needs CREATEDB.",
        'Grant what the error lists, set isolation = "clone", or unset TEST_DATABASE_URL to get a '
        "private server.",
    ),
    "X_DB_QUERY_FAILED": (
        "Postgres rejected a statement given to db.sql() or db.value(). The error's `meta` holds "
        "the SQLSTATE.",
        "Correct the statement. Write %s for each parameter and %% for a percent sign beside them.",
    ),
    "X_DB_RESET_FAILED": (
        "The database could not be put back, neither from the journal nor from a fresh clone. The "
        "run stops, because later tests would start from unknown rows.",
        "Read the Postgres message in the cause. `hermetic clean` discards cached templates.",
    ),
    "X_DB_SCOPE_CONFLICT": (
        "A wide fixture was first requested while a narrower scope was open, and built on that "
        "scope's rows or tables. They cannot be undone without breaking the fixture, so they are "
        "kept until it ends.",
        "Give the rows it needs the same scope as the fixture, or set the fixture up first by "
        "making it autouse.",
    ),
    "X_DB_SERVER_LOST": (
        "The test server stopped answering in the middle of the run.",
        "Read the server's last log lines in the cause. If it was killed for memory, use fewer "
        "workers.",
    ),
    "X_DJANGO_TEST_RUNNER": (
        "The Django settings name a TEST_RUNNER of their own. pytest never uses it, so whatever it "
        "sets up is missing from the tests.",
        "Move that set-up into an autouse session fixture in conftest.py.",
    ),
    "X_INVARIANT": (
        "A hermetic helper was called in a way that it cannot serve.",
        "Follow the fix in the error.",
    ),
    "X_MIGRATION_FAILED": (
        "The migrations failed on an empty database, or ran without creating anything in it. "
        "Nothing was cached.",
        "Correct what their output names, then run `hermetic doctor`.",
    ),
    "X_N_PLUS_ONE_QUERY": (
        "One loop sent five or more statements of one shape.",
        "Load the rows at once, or wrap the loop in hermetic.expected_query_loop(why).",
    ),
    "X_POSTGRES_PROVISION_FAILED": (
        "No installed Postgres or Redis fits the configuration, and conda-forge's could not be installed.",
        "Check the `postgres` and `packages` keys and the network, install Postgres yourself, or "
        "set TEST_DATABASE_URL.",
    ),
    "X_REDIS_UNAVAILABLE": (
        "The private Redis did not start or stopped answering, or RQ was used with none configured.",
        "Read the cause. `hermetic doctor` repeats the attempt without running tests.",
    ),
    "X_SEED_GRAPH_ENTITY_UNKNOWN": (
        "A graph was told of a table that the schema lacks.",
        "Correct its name.",
    ),
    "X_SEED_GRAPH_UNSATISFIED": (
        "No row could be made that the table's constraints accept.",
        "Give the columns that the error names, in the call or in a hermetic.Factory.",
    ),
    "X_STATEMENTS_UNOBSERVED": (
        "A test named `statements`, and rows changed, but no statement was observed.",
        "Run the code in the test's process, on a supported driver.",
    ),
    "X_TEST_DB_UNAVAILABLE": (
        "A private server did not start, or the server in TEST_DATABASE_URL could not be reached.",
        "Read the cause. `hermetic doctor` repeats the attempt without running tests.",
    ),
    "X_TEST_FACTORY_INVALID": (
        "A factory names something that does not exist, or failed its lint.",
        "Correct what the error names.",
    ),
    "X_TEST_FACTORY_NOT_PERSISTED": (
        "Rows were asked for that have not been stored.",
        "Write the graph first, or have `persist` return its row.",
    ),
    "X_TEST_FACTORY_TRAIT_UNKNOWN": (
        "A factory has no trait of that name.",
        "Use one of those that the error lists.",
    ),
    "X_TEST_FAILED": (
        "A test failed, or pytest could not run the tests.",
        "Run the pytest command in the finding's fix for the full report.",
    ),
    "X_TEST_FIXTURE_UNAVAILABLE": (
        "A test asked for something that this project's configuration does not provide.",
        "Add the configuration that the error names.",
    ),
    "X_TEST_FIXTURE_UNKNOWN": (
        "A test names a fixture that no plugin or conftest defines. pytest lists those that exist.",
        "Correct the name, or define the fixture.",
    ),
    "X_TEST_MAIL_MISSING": (
        "mail.last_to() was asked for an address that this test has sent nothing to.",
        "The error lists the addresses that did get mail.",
    ),
    "X_TEST_MOCK_FAILED": (
        "A mock's function or stream raised an error, such as a failed assertion, or returned "
        "something that is no answer. The client saw its connection reset.",
        "Correct the request or the function. To play a failure, return the exception.",
    ),
    "X_TEST_NETWORK_OFFLINE": (
        "A client's connection was refused after network.offline() or network.drop(). This fails "
        "no test by itself.",
        "Call network.online().",
    ),
    "X_TEST_NETWORK_SEALED": (
        "Code tried to reach something that is neither mocked nor allowed. It was stopped, and the "
        "test fails even if the app swallowed the error.",
        "Paste the network.mock(...) line from the error, or allow the host. If the suite is known "
        "to try it and to do without, list it in `refuse` under [tool.hermetic].",
    ),
    "X_TEST_NONDETERMINISTIC": (
        "A function given to assert_deterministic ran twice from the same rows, instant and seeds, "
        "and returned, raised or wrote something different.",
        "Look for what hermetic does not reset: `secrets`, os.urandom, the monotonic clock, "
        "threads, and caches or counters in the process.",
    ),
    "X_TEST_REGISTRY_LEAK": (
        "A test or fixture ended with global state changed: an environment variable, the working "
        "directory, sys.path, a running mock.patch, a fake in sys.modules or a watched registry. "
        "It was put back, so that later tests do not depend on it.",
        "Make the change with monkeypatch or a `with` block. If tests are meant to share it, list "
        "its name in `tolerate_leaks` under [tool.hermetic].",
    ),
    "X_TEST_SEAL_LOST": (
        "The process that answers for the seal's kernel layer was killed, and every connection now "
        "fails.",
        "Spare it where tests kill child processes, or set kernel_seal = false under [tool.hermetic].",
    ),
    "X_USAGE": (
        "The command line was not understood.",
        "Run `hermetic --help`.",
    ),
}
