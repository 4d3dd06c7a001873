"""Download the servers that the tests use: `python provision.py [MAJOR...]`."""

import sys

from hermetic.config import POSTGRES_MAJORS
from hermetic.errors import HermeticError
from hermetic.postgres.binaries import provisioned
from hermetic.redis import server

oldest, newest = POSTGRES_MAJORS[0], POSTGRES_MAJORS[-1]
try:
    for major in sorted({oldest, newest, *map(int, sys.argv[1:])}):
        provisioned(major, ())
    provisioned(newest, ("pgvector",))
    server.provisioned()
except HermeticError as error:
    sys.exit(str(error))
