"""Run them all, or those named: python benchmarks [reset] [network] ...

django_project installs Wagtail and django-oscar, and runs only when it is named.
"""

import sys
from importlib import import_module
from pathlib import Path

LEFT_OUT = ("__main__", "workload", "django_project")
EVERY = sorted(p.stem for p in Path(__file__).parent.glob("*.py") if p.stem not in LEFT_OUT)

for name in sys.argv[1:] or EVERY:
    import_module(name).main()
