"""Run a program that takes over the terminal."""

import signal
import subprocess
from typing import Any


def run(command: list[str], **options: Any) -> int:
    """Ctrl-C reaches the program too, and is its to act on. A request to end is passed on."""
    with subprocess.Popen(command, **options) as process:
        interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
        terminate = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        try:
            return process.wait()
        finally:
            signal.signal(signal.SIGINT, interrupt)
            signal.signal(signal.SIGTERM, terminate)
