"""Join the run from an interpreter without hermetic.pth, then run the sitecustomize we hide."""

import os
import sys


def _main() -> None:
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    def run(name: str, path: "list[str]") -> None:
        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.loader is not None:
            sys.modules[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)

    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    if sys.version_info >= (3, 11) and "HERMETIC_SANDBOX" in os.environ:
        if "hermetic" not in sys.modules:
            run("hermetic", [os.path.normpath(os.path.join(here, "..", "..", ".."))])
        from hermetic.boot import join

        join()
    run("sitecustomize", sys.path)


_main()
