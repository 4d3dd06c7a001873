"""Run a command with loopback as its only network: `python offline.py COMMAND...` under unshare."""

import fcntl
import os
import socket
import struct
import subprocess
import sys

_SET_INTERFACE_FLAGS = 0x8914
_UP = 1


def prefix() -> list[str]:
    """What to put before a command to cut it off. Empty where this machine cannot do that."""
    words = ["unshare", "--net", sys.executable, __file__]
    if os.geteuid() != 0:
        # An ordinary user borrows the right to bring loopback up, and then gives it back.
        words[1:1] = ["--map-current-user", "--keep-caps"]
        words += ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
    try:
        works = subprocess.run([*words, "true"], capture_output=True, check=False).returncode == 0
    except OSError:
        works = False
    return words if works else []


if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    os.execvp(sys.argv[1], sys.argv[1:])
