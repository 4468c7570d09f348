"""Starts the simulator's Python side in each process, then gives way to the `sitecustomize` that this one hides.

Any Python may meet this file, so its syntax is the oldest's, and it does nothing in those before 3.8.
"""

import os
import sys

here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
this_module = sys.modules.pop(__name__)
try:
    if sys.version_info >= (3, 8):  # noqa: UP036
        sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.dirname(here))))
        try:
            from torchfarm_cell.simulator import hooks
        finally:
            del sys.path[0]
        hooks.install()
    __import__(__name__)
except ImportError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, this_module)  # the import that is under way looks for it
