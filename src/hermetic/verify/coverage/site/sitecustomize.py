"""Start the coverage recorder, then run the sitecustomize that this one hides."""

import os
import sys


def _main() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib is one more import in every child)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    if sys.version_info >= (3, 11) and "_hermetic_recorder" not in sys.modules:
        from importlib.machinery import SourceFileLoader

        sys.modules["_hermetic_recorder"] = recorder = type(sys)("_hermetic_recorder")
        SourceFileLoader(recorder.__name__, here + "/../recorder.py").exec_module(recorder)
        recorder.start()
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_main()
