"""Download the servers and the browser that the tests use: `python provision.py [MAJOR...]`."""

import subprocess
import sys

from hermetic.browser import chromium
from hermetic.config import POSTGRES_MAJORS
from hermetic.errors import HermeticError
from hermetic.postgres.binaries import provisioned
from hermetic.redis import server


def browser() -> None:
    try:
        chromium.find()
    except HermeticError:
        command = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
        subprocess.run(command, check=False)
        chromium.find()  # If that failed, this says how else to get one.


oldest, newest = POSTGRES_MAJORS[0], POSTGRES_MAJORS[-1]
try:
    for major in sorted({oldest, newest, *map(int, sys.argv[1:])}):
        provisioned(major, ())
    provisioned(newest, ("pgvector",))
    server.provisioned()
    browser()
except HermeticError as error:
    sys.exit(str(error))
