"""Run them: python benchmarks [reset] [whole_test] [footprint] [determinism] [network]
[factories] [statements]

Name django_project to run that too.
"""

import sys
from importlib import import_module

for name in sys.argv[1:] or (
    "reset",
    "whole_test",
    "footprint",
    "determinism",
    "network",
    "factories",
    "statements",
):
    import_module(name).main()
