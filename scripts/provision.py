"""Download the Postgres builds that the tests use: `python provision.py [MAJOR...]`."""

import sys

from hermetic.config import POSTGRES_MAJORS
from hermetic.errors import HermeticError
from hermetic.postgres.binaries import provisioned

oldest, newest = POSTGRES_MAJORS[0], POSTGRES_MAJORS[-1]
try:
    for major in sorted({oldest, newest, *map(int, sys.argv[1:])}):
        provisioned(major, ())
    provisioned(newest, ("pgvector",))
except HermeticError as error:
    sys.exit(str(error))
