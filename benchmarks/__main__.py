"""Run every benchmark, or those named: python benchmarks [--quick] [reset] [network] ...

Each runs in a process of its own, with loopback as its only network where Linux allows that.
django_project needs Wagtail and django-oscar, and runs only when it is named.
"""

import argparse
import compileall
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

from workload import sandbox

import hermetic

HERE = Path(__file__).resolve().parent
NAMES = sorted({path.stem for path in HERE.glob("*.py")} - {"__main__", "timing", "workload"})

parser = argparse.ArgumentParser("python benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
parser.add_argument("--quick", action="store_true", help="take one round where there are several")
options = parser.parse_args()
if unknown := set(options.names) - set(NAMES):
    parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(NAMES)}")

compileall.compile_dir(hermetic.__path__[0], quiet=1)  # As installing it does.
with sandbox(""):  # Postgres may have to be downloaded first.
    offline = runpy.run_path(str(HERE.parent / "scripts" / "offline.py"))["prefix"]
variables = os.environ | ({"ROUNDS": "1"} if options.quick else {})
prefix, took, failed = offline(), {}, []
for name in options.names or [name for name in NAMES if name != "django_project"]:
    print(f"\n== {name}", flush=True)
    started = time.perf_counter()
    script = f"import sys; sys.path[0] = {str(HERE)!r}; import {name}; {name}.main()"
    if subprocess.run([*prefix, sys.executable, "-c", script], env=variables).returncode:
        failed.append(name)
    took[name] = time.perf_counter() - started
print("\n== seconds taken")
for name, seconds in (took | {"in all": sum(took.values())}).items():
    print(f"{name:<20}{seconds:>6.0f}{'  FAILED' * (name in failed)}")
sys.exit(bool(failed))
