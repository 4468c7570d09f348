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
        import importlib.machinery
        import importlib.util

        # Its folder never goes on the path, since torchfarm's own dependencies lie there too.
        beside = [os.path.dirname(os.path.dirname(os.path.dirname(here)))]
        spec = importlib.machinery.PathFinder.find_spec("torchfarm_cell", beside)
        assert spec and spec.loader
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
        if "TORCHFARM_SIMULATOR_HEADERS" in os.environ:
            from torchfarm_cell.simulator import launch

            launch.restart_for_own_torch()
        from torchfarm_cell.simulator import hooks

        hooks.install()
    __import__(__name__)
except ImportError as error:
    if error.name != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, this_module)  # the import that is under way looks for it
