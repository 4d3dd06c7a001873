"""Run the benchmarks: python benchmarks [reset] [whole_test] [footprint] [determinism]"""

import sys
from importlib import import_module

for name in sys.argv[1:] or ("reset", "whole_test", "footprint", "determinism"):
    import_module(name).main()
