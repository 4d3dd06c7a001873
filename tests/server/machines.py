"""Commands that run on a machine unlike this one: as another user, or with other mounts."""

import os
import shlex

ROOT = os.geteuid() == 0
# Whoever we are, the command is user 1000, has no privileges, and owns our files.
ORDINARY_USER = ["unshare", "--map-user=1000", "--map-group=1000"]
# A root that cannot become anyone else, as in a container with one mapped user.
LONE_ROOT = ["unshare", "--map-root-user"]


def with_tmpfs(sizes, command):
    """Only `command` and its children see these empty file systems, given as {folder: size}."""
    mounts = [
        f"mount -t tmpfs -o size={size},mode=1777 none {shlex.quote(str(folder))}"
        for folder, size in sizes.items()
    ]
    enter, leave = (["unshare"], []) if ROOT else (LONE_ROOT, ORDINARY_USER)
    script = " && ".join([*mounts, 'exec "$@"'])
    return [*enter, "--mount", "sh", "-c", script, "sh", *leave, *command]
