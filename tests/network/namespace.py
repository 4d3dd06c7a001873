"""How to start world.py."""

import os
import sys
from pathlib import Path

WITHOUT_POWERS = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]


def in_the_world(log, command):
    unshare, drop = ["unshare", "--net", "--mount"], []
    if os.geteuid() != 0:
        unshare, drop = [*unshare, "--map-current-user", "--keep-caps"], WITHOUT_POWERS
    world = Path(__file__).with_name("world.py")
    return [*unshare, sys.executable, "-I", str(world), str(log), *drop, *command]
