"""Starts a worker. It is run by path, with the path of a job file as its argument.

multiprocessing's `spawn` and `forkserver` run this file again in each of their processes, under another name.
"""

import importlib
import sys
import types
from pathlib import Path

PACKAGE = "_perfledger_worker"

if __name__ in ("__main__", "__mp_main__"):
    # The user's interpreter may lack perfledger, or have a `harness` of its own. So this folder becomes a package
    # under a private name, and leaves the import path, where its modules would hide the user's.
    sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    sys.modules[PACKAGE].__path__ = [str(Path(__file__).parent)]
    sys.path[:] = [entry for entry in sys.path if entry != str(Path(__file__).resolve().parent)]
    if __name__ == "__main__":
        importlib.import_module(f"{PACKAGE}.life").run(Path(sys.argv[1]))
    else:
        importlib.import_module(f"{PACKAGE}.loading").load_in_child()
